#include "runtime/v8/classes.h"

#include "base/macros.h"
#include "base/text.h"

#include <ctype.h>

enum {
	MOST_NAME_BYTES = 256,
	MOST_HERITAGE_BYTES = 256,
	MOST_NESTED_TEMPLATES = 32,
	MOST_METHODS = 1 << 20,
	/* Nested classes are scanned again, and so is what follows a false one in a comment. */
	MOST_PASSES = 4,
};

struct v8_scanner {
	const char *source;
	size_t budget;
	v8_method_list *methods;
};

static bool is_in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || c & 0x80;
}

static const char *after_word(const char *at)
{
	while (is_in_word(*at))
		at++;
	return at;
}

static const char *after_spaces(const char *at)
{
	return at + strspn(at, " \t\r\n");
}

/* Stops at the first of `ends` that is not escaped, or at the end of the source. */
static const char *unescaped(const char *at, const char *ends)
{
	for (; *at && !strchr(ends, *at); at++)
		at += at[0] == '\\' && at[1];
	return at;
}

static const char *past(const char *at)
{
	return at + (*at != '\0');
}

static const char *after_regexp(const char *at)
{
	while (*(at = unescaped(at, "/[\n")) == '[')
		at = unescaped(at, "]\n");
	return past(at);
}

/* Stops after the closing quote, or after the "${" of a substitution. */
static const char *after_template_part(const char *at)
{
	while (*(at = unescaped(at, "`$")) == '$')
		if (*++at == '{')
			break;
	return past(at);
}

/* Only a parser can always tell a division from a regular expression. */
static bool ends_operand(const char *token, const char *end)
{
	static const char *const keywords[] = {"return", "typeof", "case", "in", "of", "else"};
	for (size_t i = 0; end[0] != '.' && i < COUNT_OF(keywords); i++)
		if (starts_with(token, keywords[i]) && token + strlen(keywords[i]) == end)
			return false;
	return is_in_word(*token) || strchr(")]'\"", *token) || end[-1] == '`' ||
	       (*token == '/' && end > token + 1);
}

static const char *after_comments(const char *at)
{
	while (*(at = after_spaces(at)) == '/' && (at[1] == '/' || at[1] == '*')) {
		const char *end = at[1] == '/' ? strchr(at, '\n') : strstr(at + 2, "*/");
		at = end ? end + (at[1] == '/' ? 1 : 2) : at + strlen(at);
	}
	return at;
}

static const char *after_token(const char *token, const char *previous, const char *previous_end)
{
	if (*token == '"' || *token == '\'')
		return past(unescaped(token + 1, *token == '"' ? "\"\n" : "'\n"));
	if (*token == '/' && !ends_operand(previous, previous_end))
		return after_regexp(token + 1);
	return is_in_word(*token) ? after_word(token) : past(token);
}

/* Adds each parenthesis that opens in the body itself. Only those of methods are looked up. */
static void scan_body(struct v8_scanner *scanner, const char *brace, struct v8_method method)
{
	int depth = 1, substitutions[MOST_NESTED_TEMPLATES], open = 0;
	const char *previous = brace, *end = brace + 1;
	for (const char *token; depth > 0 && *(token = after_comments(end)); previous = token) {
		bool resumes = *token == '}' && open > 0 && substitutions[open - 1] == depth;
		if (*token == '`' || resumes) {
			open -= resumes;
			depth -= resumes;
			end = after_template_part(token + 1);
			if (end[-1] == '{' && open < MOST_NESTED_TEMPLATES)
				substitutions[open++] = ++depth;
			continue;
		}
		method.position = (uint32_t)(token - scanner->source);
		if (*token == '(' && depth == 1 && scanner->methods->count < MOST_METHODS)
			array_push(scanner->methods, method);
		depth += (*token == '(' || *token == '{') - (*token == ')' || *token == '}');
		end = after_token(token, previous, end);
	}
	scanner->budget -= MIN(scanner->budget, (size_t)(end - brace));
}

static const char *before_spaces(const char *source, const char *end)
{
	while (end > source && end[-1] == ' ')
		end--;
	return end;
}

/* Of "Name = class", or else empty. Returns its end. */
static const char *assigned_name(const char *source, const char *keyword, const char **start)
{
	const char *end = before_spaces(source, keyword);
	bool is_assigned = end > source && end[-1] == '=';
	*start = end = before_spaces(source, end - is_assigned);
	while (is_assigned && *start > source && is_in_word((*start)[-1]))
		(*start)--;
	return end;
}

static bool is_extends(const char *at)
{
	return starts_with(at, "extends") && !is_in_word(at[strlen("extends")]);
}

static void scan_class(struct v8_scanner *scanner, const char *keyword)
{
	const char *name, *name_end = assigned_name(scanner->source, keyword, &name);
	const char *at = after_spaces(keyword + strlen("class"));
	if (is_in_word(*at) && !is_extends(at)) {
		name = at;
		name_end = after_word(at);
		at = after_spaces(name_end);
	}
	if (is_extends(at))
		at = memchr(at, '{', strnlen(at, MOST_HERITAGE_BYTES));
	if (at && *at == '{' && name < name_end && name_end - name <= MOST_NAME_BYTES)
		scan_body(scanner, at,
			  (struct v8_method){.class_start = (uint32_t)(name - scanner->source),
					     .class_length = (uint32_t)(name_end - name)});
}

static int compare_methods(const void *a, const void *b)
{
	const struct v8_method *left = a, *right = b;
	return COMPARE(left->position, right->position);
}

void v8_find_methods(const char *source, size_t length, v8_method_list *methods)
{
	struct v8_scanner scanner = {
		.source = source, .budget = MOST_PASSES * length, .methods = methods};
	for (const char *at = source; scanner.budget > 0 && (at = strstr(at, "class")); at++)
		if ((at == source || !is_in_word(at[-1])) && !is_in_word(at[strlen("class")]))
			scan_class(&scanner, at);
	array_sort(methods, compare_methods);
}
