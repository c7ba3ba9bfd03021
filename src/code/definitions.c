#include "code/definitions.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>

enum syntax syntax_of(const char *language, bool interpreted)
{
	if (!interpreted || !language)
		return SYNTAX_COMPILED;
	return strcmp(language, "java") == 0	     ? SYNTAX_JAVA
	       : strcmp(language, "javascript") == 0 ? SYNTAX_JAVASCRIPT
						     : SYNTAX_KEYWORDS;
}

const char *unindented(const char *text)
{
	return text + strspn(text, " \t");
}

static bool is_word_letter(char letter)
{
	return isalnum((unsigned char)letter) || letter == '_' || !isascii(letter);
}

static bool starts_with_word(const char *text, const char *word)
{
	return starts_with(text, word) && !is_word_letter(text[strlen(word)]);
}

bool is_nameless(const char *function)
{
	return *function == '<' || strstr(function, " in <") || strstr(function, "{closure") ||
	       ends_with(function, "__ANON__") || ends_with(function, "::BEGIN");
}

char *bare_name(const char *function)
{
	if (starts_with(function, "<module>") || strstr(function, " in <"))
		return xstrdup("");
	const char *word = "";
	size_t size = 0;
	int depth = 0;
	for (const char *letter = function; *letter; letter++) {
		depth += (strchr("<([{", *letter) != NULL) - (depth > 0 && strchr(">)]}", *letter));
		size_t length = 0;
		while (!depth && is_word_letter(letter[length]))
			length++;
		bool is_go_closure =
			starts_with(letter, "func") && isdigit((unsigned char)letter[4]);
		if (length && !is_go_closure && !isdigit((unsigned char)*letter) &&
		    !(size && letter[-1] == ' ' && letter[-2] == ')')) {
			word = letter;
			size = length;
		}
		letter += length ? length - 1 : 0;
	}
	return xstrndup(word, size);
}

static const char *after_modifiers(const char *text)
{
	static const char *const modifiers[] = {
		"async ",   "export ", "default ",  "final ",	"public ", "protected ",
		"private ", "static ", "override ", "suspend ", "my ",
	};
	const char *start = unindented(text);
	while (starts_with_any(start, modifiers, COUNT_OF(modifiers)))
		start = strchr(start, ' ') + 1;
	return start;
}

/* The name may be qualified, as in `def self.name` and `sub Package::name`. */
static bool has_keyword_before(const char *text, const char *name)
{
	static const char *const keywords[] = {
		"def ", "class ", "function ", "function* ", "sub ", "method ", "fun ",
	};
	const char *letter = after_modifiers(text);
	if (letter > name || !starts_with_any(letter, keywords, COUNT_OF(keywords)))
		return false;
	letter = strchr(letter, ' ') + 1;
	while (letter < name && (is_word_letter(*letter) || strchr(".:&*", *letter)))
		letter++;
	return letter == name;
}

/* An arrow after a call's bracket belongs to one of its arguments. */
static bool is_function_value(const char *value)
{
	const char *arrow = strstr(value, "=>");
	return starts_with_word(value, "function") ||
	       (arrow && (*value == '(' || !memchr(value, '(', (size_t)(arrow - value))));
}

/* Unlike a call, a method starts its line, and its body follows its parameters. */
static bool is_javascript_definition(const char *text, const char *name, const char *after)
{
	if (*after == '=' || *after == ':')
		return !strchr("=>", after[1]) && is_function_value(after_modifiers(after + 1));
	const char *start = after_modifiers(text);
	start += starts_with(start, "get ") || starts_with(start, "set ") ? strlen("get ") : 0;
	const char *end = strchr(after, ')');
	return *after == '(' && start + strspn(start, "*# ") == name && end &&
	       *unindented(end + 1) == '{' && !memchr(after + 1, '(', (size_t)(end - after));
}

/* A method has a type or a modifier before it, where a call has an operator or a keyword. */
static bool is_java_definition(const char *text, const char *name, const char *after)
{
	static const char *const before_calls[] = {"return", "new",   "throw", "else",
						   "assert", "yield", "case",  "do"};
	const char *start = unindented(text);
	size_t before = (size_t)(name - start);
	if (*after != '(' || strcspn(start, "(=\"/*") < before ||
	    (ends_with(text, ";") && !strstr(start, "native ")))
		return false;
	for (size_t i = 0; i < COUNT_OF(before_calls); i++)
		if (starts_with_word(start, before_calls[i]))
			return false;
	if (before == 0) /* a constructor */
		return isupper((unsigned char)*name) && strchr(after, '{');
	return before > 1 && name[-1] == ' ' &&
	       (is_word_letter(name[-2]) || strchr(">]", name[-2]));
}

static bool defines_without_keyword(const char *text, const char *name, const char *after,
				    enum syntax syntax)
{
	switch (syntax) {
	case SYNTAX_COMPILED: /* a line that ends with a semicolon is a call or a declaration */
		return *after && strchr("(<[", *after) && !ends_with(text, ";");
	case SYNTAX_JAVASCRIPT:
		return is_javascript_definition(text, name, after);
	case SYNTAX_JAVA:
		return is_java_definition(text, name, after);
	default:
		return false;
	}
}

bool line_defines(const char *text, const char *name, enum syntax syntax)
{
	for (const char *found = text; *name && (found = strstr(found, name)); found++) {
		const char *after = found + strlen(name);
		if ((found > text && is_word_letter(found[-1])) || is_word_letter(*after))
			continue;
		if (has_keyword_before(text, found) ||
		    defines_without_keyword(text, found, after + strspn(after, " "), syntax))
			return true;
	}
	return false;
}

/* Preprocessor lines, comments, labels and Ruby's clauses are not indented like the body. */
bool line_continues_body(const char *text, size_t indent, enum syntax syntax)
{
	const char *start = unindented(text);
	if ((size_t)(start - text) > indent || strchr("{)#", *start))
		return true;
	if (syntax == SYNTAX_COMPILED)
		return ends_with(text, ":");
	return (size_t)(start - text) == indent &&
	       (starts_with_word(start, "rescue") || strcmp(start, "ensure") == 0 ||
		strcmp(start, "else") == 0);
}

/* After a function of one line, the next closing line is that of its class. */
bool line_closes_body(const char *text, size_t indent, enum syntax syntax)
{
	const char *start = unindented(text);
	if (syntax == SYNTAX_COMPILED)
		return *start == '}';
	return (size_t)(start - text) == indent && (*start == '}' || strcmp(start, "end") == 0);
}
