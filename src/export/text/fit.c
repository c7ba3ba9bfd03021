#include "export/text/fit.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/names.h"

#include <ctype.h>
#include <string.h>
#include <wchar.h>

#define ELLIPSIS "..."
enum { ELLIPSIS_WIDTH = sizeof ELLIPSIS - 1, FIRST_WIDE_CHARACTER = 0x1100 };

/* For a character that the locale does not know, guess wide, so that a line cannot overflow. */
static int next_width(const char **text)
{
	uint32_t character = utf8_next(text);
	int width = wcwidth((wchar_t)character);
	if (width >= 0)
		return width;
	return character < FIRST_WIDE_CHARACTER ? 1 : 2;
}

int text_width(const char *text)
{
	int width = 0;
	while (*text)
		width += next_width(&text);
	return width;
}

size_t fitting_size(const char *text, int width)
{
	const char *end = text;
	for (const char *next = end; *next && (width -= next_width(&next)) >= 0;)
		end = next;
	return (size_t)(end - text);
}

char *fit_start(const char *text, int width)
{
	if (text_width(text) <= width)
		return xstrdup(text);
	return xasprintf("%.*s" ELLIPSIS, (int)fitting_size(text, width - ELLIPSIS_WIDTH), text);
}

char *fit_end(const char *text, int width)
{
	int excess = text_width(text) - width;
	if (excess <= 0)
		return xstrdup(text);
	for (excess += ELLIPSIS_WIDTH; excess > 0 && *text;)
		excess -= next_width(&text);
	return xasprintf(ELLIPSIS "%s", text);
}

char *fit_location(const char *location, int width)
{
	const char *first = strchr(location, '/'), *last = strrchr(location, '/');
	if (!last || text_width(location) <= width)
		return fit_end(location, width);
	AUTO_FREE char *ends =
		xasprintf("%.*s/" ELLIPSIS "%s", (int)(first - location), location, last);
	return text_width(ends) <= width ? TAKE(ends) : fit_end(last + 1, width);
}

char *fit_command(const char *command, int width)
{
	if (text_width(command) <= width)
		return xstrdup(command);
	AUTO_FREE char *brief = brief_command(command);
	return fit_start(brief, width);
}

/* The bracket that closes the one at `open`, or NULL. */
static const char *closing_bracket(const char *open)
{
	int depth = 0;
	for (const char *letter = open; *letter; letter++) {
		depth += *letter == *open;
		depth -= *letter == (*open == '<' ? '>' : ')');
		if (depth == 0)
			return letter;
	}
	return NULL;
}

static bool follows(const char *start, const char *letter, const char *word)
{
	size_t size = strlen(word);
	return (size_t)(letter - start) >= size && memcmp(letter - size, word, size) == 0;
}

/* Not an operator's own bracket, nor that of Rust's <T as Trait> or (anonymous namespace). */
static bool opens_arguments(const char *name, const char *letter)
{
	if (letter == name || (*letter != '<' && *letter != '(') ||
	    follows(name, letter, "operator"))
		return false;
	return isalnum((unsigned char)letter[-1]) || strchr("_>)]=", letter[-1]) ||
	       follows(name, letter, "< ");
}

/* std::map<int, long>::find(int const&) becomes std::map<>::find(). */
static char *without_arguments(const char *name)
{
	char *brief = xstrdup(name), *end = brief;
	const char *letter = name;
	while (*letter) {
		const char *next =
			opens_arguments(name, letter) ? closing_bracket(letter) : letter + 1;
		if (!next)
			break;
		*end++ = *letter;
		letter = next;
	}
	memcpy(end, letter, strlen(letter) + 1);
	return brief;
}

char *fit_function(const char *name, int width)
{
	if (text_width(name) <= width)
		return xstrdup(name);
	AUTO_FREE char *brief = without_arguments(name);
	if (text_width(brief) <= width || !strstr(brief, "::"))
		return fit_start(brief, width);

	/* The end of a qualified name says more than its namespaces do. */
	const char *rest = brief;
	int excess = text_width(brief) + ELLIPSIS_WIDTH - width;
	for (const char *colons; excess > 0 && (colons = strstr(rest, "::"));)
		while (rest < colons + strlen("::"))
			excess -= next_width(&rest);
	AUTO_FREE char *tail = xasprintf(ELLIPSIS "%s", rest);
	return fit_start(tail, width);
}
