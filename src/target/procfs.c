#include "target/procfs.h"

#include "base/cleanup.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

enum { READ_STEP = 4096 };

static int open_formatted(const char *format, va_list arguments)
{
	char path[PATH_MAX] = "/proc/";
	size_t used = strlen(path);
	if ((size_t)vsnprintf(path + used, sizeof path - used, format, arguments) >=
	    sizeof path - used) {
		errno = ENAMETOOLONG;
		return -1;
	}
	/* A path under a target's root could be a FIFO or a terminal. */
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

int procfs_open(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	int fd = open_formatted(format, arguments);
	va_end(arguments);
	return fd;
}

bool procfs_reread(int fd, char *text, size_t size)
{
	ssize_t got = pread(fd, text, size - 1, 0);
	text[MAX(got, 0)] = '\0';
	return got >= 0;
}

char *procfs_read(size_t *size, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_CLOSE int fd = open_formatted(format, arguments);
	va_end(arguments);
	if (fd < 0)
		return NULL;

	AUTO_ARRAY ARRAY(char) text = {0};
	ssize_t got;
	do {
		array_reserve(&text, text.count + READ_STEP);
		got = read(fd, text.items + text.count, text.capacity - text.count);
		if (got < 0)
			return NULL;
		text.count += (size_t)got;
	} while (got > 0);
	if (size)
		*size = text.count;
	array_push(&text, '\0');
	return TAKE(text.items);
}

void procfs_list(pid_list *ids, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO_CLOSE int fd = open_formatted(format, arguments);
	va_end(arguments);

	ids->count = 0;
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return;
	take_fd(&fd);
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (isdigit((unsigned char)entry->d_name[0]))
			array_push(ids, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(folder);
}

const char *procfs_status_text(const char *status, const char *key)
{
	size_t length = strlen(key);
	for (const char *line = status; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, key, length) == 0 && line[length] == ':')
			return line + length + 1 + strspn(line + length + 1, " \t");
	}
	return NULL;
}

int64_t procfs_status_number(const char *status, const char *key)
{
	const char *text = procfs_status_text(status, key);
	return text ? strtoll(text, NULL, 10) : -1;
}

const char *procfs_stat_field(const char *stat, int number)
{
	/* Field 2 is the name in parentheses, and may hold anything. */
	const char *field = strrchr(stat, ')');
	for (int reached = 2; field && reached < number; reached++) {
		field = strchr(field, ' ');
		field = field ? field + 1 : NULL;
	}
	return field;
}

struct stat procfs_stat_fd(pid_t tid, int fd)
{
	char path[64];
	struct stat file;
	snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
	return stat(path, &file) == 0 ? file : (struct stat){0};
}

pid_t procfs_inner_tid(pid_t tid)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", tid);
	const char *ids = procfs_status_text(status, "NSpid");
	for (char *end; ids && *ids && *ids != '\n'; ids = end) {
		tid = (pid_t)strtol(ids, &end, 10);
		if (end == ids)
			break;
	}
	return tid;
}
