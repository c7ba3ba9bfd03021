/* Gives ncurses the descriptions of the usual terminals, which a bare system lacks. */
#include "static/embed.h"

#include <string.h>

/* Pairs of strings: a type, and its description as ncurses takes it from TERMINFO. */
EMBED(built_in, "src/static/terminfo.bin");

char *real_getenv(const char *name) __asm__("__real_getenv");
const char *wrapped_getenv(const char *name) __asm__("__wrap_getenv");

static const char *after(const char *text)
{
	return text + strlen(text) + 1;
}

/* Setting the variable instead would pass it on to a launched command. */
const char *wrapped_getenv(const char *name)
{
	const char *value = real_getenv(name);
	if (value || strcmp(name, "TERMINFO") != 0)
		return value;
	for (const char *type = built_in; type < built_in_end; type = after(after(type)))
		if (strcmp(type, real_getenv("TERM") ?: "") == 0)
			return after(type);
	return NULL;
}
