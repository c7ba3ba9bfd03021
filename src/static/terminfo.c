/* Gives ncurses the descriptions of the usual terminals, which a bare system lacks. */
#include "base/alloc.h"
#include "static/embed.h"

#include <string.h>

/* A list for TERMINFO_DIRS, whose entries may be whole descriptions in base64. */
EMBED(built_in, "src/static/terminfo.txt");

char *real_getenv(const char *name) __asm__("__real_getenv");
char *wrapped_getenv(const char *name) __asm__("__wrap_getenv");

/* Setting the variable instead would pass it on to a launched command. */
char *wrapped_getenv(const char *name)
{
	static char *joined;
	char *value = real_getenv(name);
	if (strcmp(name, "TERMINFO_DIRS") != 0)
		return value;
	if (!joined)
		joined = xasprintf("%s%s%s", value ?: "", value ? ":" : "", built_in);
	return joined;
}
