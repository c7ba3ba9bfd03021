/* Preloaded, it makes /proc lack every file whose name is $HIDDEN_FILE. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

int open(const char *file, int oflag, ...)
{
	va_list arguments;
	va_start(arguments, oflag);
	mode_t mode = oflag & (O_CREAT | O_TMPFILE) ? va_arg(arguments, mode_t) : 0;
	va_end(arguments);

	const char *hidden = getenv("HIDDEN_FILE");
	if (hidden && strstr(file, "/proc/") == file && strcmp(basename(file), hidden) == 0) {
		errno = ENOENT;
		return -1;
	}
	return openat(AT_FDCWD, file, oflag, mode);
}

int open64(const char *file, int oflag, ...) __attribute__((alias("open")));
