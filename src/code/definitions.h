/* Finds where source text defines a function, by the look of single lines. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum syntax {
	SYNTAX_COMPILED,
	SYNTAX_KEYWORDS, /* each definition has one: Python, Ruby, PHP, Perl */
	SYNTAX_JAVASCRIPT,
	SYNTAX_JAVA,
};

/* `language` may be NULL. */
enum syntax syntax_of(const char *language, bool interpreted);

/*
 * A new string: the last name in the function's, outside any brackets. That of a lambda or a
 * comprehension is the name of the function that it is in. It is "" for a module's own code.
 */
char *bare_name(const char *function);
/* Whether no line can be expected to name it, as with top-level code and most closures. */
bool is_nameless(const char *function);

bool line_defines(const char *text, const char *name, enum syntax syntax);
/* These two are for a line after a definition, which is indented so far. */
bool line_continues_body(const char *text, size_t indent, enum syntax syntax);
bool line_closes_body(const char *text, size_t indent, enum syntax syntax);

const char *unindented(const char *text);
