/* Preloaded, it makes /proc lack every file whose name is $HIDDEN_FILE. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

int open(const char *path, int flags, ...)
{
	va_list arguments;
	va_start(arguments, flags);
	mode_t mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);

	const char *hidden = getenv("HIDDEN_FILE");
	if (hidden && strstr(path, "/proc/") == path && strcmp(basename(path), hidden) == 0) {
		errno = ENOENT;
		return -1;
	}
	return openat(AT_FDCWD, path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
