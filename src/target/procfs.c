#include "target/procfs.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>

enum {
	READ_STEP = 4096,
	/* A path under a target's root could be a FIFO or a terminal. */
	OPEN_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY,
};

/* The errno of the first shortage, or 0. A shortage is the whole process's, and so is this. */
static _Atomic int shortage;

bool procfs_is_shortage(int number)
{
	return number == EMFILE || number == ENFILE || number == ENOMEM;
}

static void note_failure(void)
{
	if (procfs_is_shortage(errno) && !shortage)
		shortage = errno;
}

bool procfs_check_resources(struct error *error)
{
	int number = shortage;
	return !number || error_set(error, "cannot read /proc: %s; %s", strerror(number),
				    number == EMFILE   ? "raise ulimit -n"
				    : number == ENFILE ? "raise fs.file-max"
						       : "free some memory, or raise its limit");
}

int procfs_open_path(const char *path, int flags)
{
	int fd = kernel_open(path, flags);
	if (fd < 0)
		note_failure();
	return fd;
}

static ssize_t read_at(int fd, char *buffer, size_t size, size_t offset)
{
	ssize_t got = kernel_pread(fd, buffer, size, (off_t)offset);
	if (got < 0)
		note_failure();
	return got;
}

/* A path that is too long becomes empty, which names no file. */
static const char *format_path(char path[PATH_MAX], const char *format, va_list arguments)
{
	char *rest = stpcpy(path, "/proc/");
	size_t room = PATH_MAX - (size_t)(rest - path);
	return (size_t)vsnprintf(rest, room, format, arguments) < room ? path : "";
}

int procfs_open(const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	int fd = procfs_open_path(format_path(path, format, arguments), OPEN_FLAGS);
	va_end(arguments);
	return fd;
}

bool procfs_reread(int fd, char *text, size_t size)
{
	ssize_t got = read_at(fd, text, size - 1, 0);
	text[MAX(got, 0)] = '\0';
	return got >= 0;
}

char *procfs_read(size_t *size, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	AUTO_CLOSE int fd = procfs_open_path(format_path(path, format, arguments), OPEN_FLAGS);
	va_end(arguments);
	if (fd < 0)
		return NULL;

	AUTO_ARRAY ARRAY(char) text = {0};
	ssize_t got;
	do {
		array_reserve(&text, text.count + READ_STEP);
		got = read_at(fd, text.items + text.count, text.capacity - text.count, text.count);
		if (got < 0)
			return NULL;
		text.count += (size_t)got;
	} while (got > 0);
	if (size)
		*size = text.count;
	array_push(&text, '\0');
	return TAKE(text.items);
}

long procfs_read_setting(const char *name)
{
	AUTO_FREE char *text = procfs_read(NULL, "sys/kernel/%s", name);
	return text ? strtol(text, NULL, 10) : 0;
}

void procfs_list(pid_list *ids, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	ids->count = 0;
	if (!kernel_list(format_path(path, format, arguments), ids))
		note_failure();
	va_end(arguments);
}

char *procfs_link(const char *format, ...)
{
	char path[PATH_MAX], target[PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	ssize_t size = kernel_readlink(format_path(path, format, arguments), target, sizeof target);
	va_end(arguments);
	return size > 0 ? xstrndup(target, (size_t)size) : NULL;
}

struct stat procfs_stat(const char *format, ...)
{
	char path[PATH_MAX];
	struct stat file;
	va_list arguments;
	va_start(arguments, format);
	bool found = kernel_stat(format_path(path, format, arguments), &file) == 0;
	va_end(arguments);
	if (!found)
		note_failure();
	return found ? file : (struct stat){0};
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

uint64_t procfs_status_mask(const char *status, const char *key)
{
	const char *text = procfs_status_text(status, key);
	return text ? strtoull(text, NULL, 16) : 0;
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
	return procfs_stat("%d/fd/%d", tid, fd);
}

struct auxv procfs_read_auxv(pid_t tid)
{
	size_t size = 0;
	AUTO_FREE Elf64_auxv_t *items = (void *)procfs_read(&size, "%d/auxv", tid);
	struct auxv vector = {0};
	for (size_t i = 0; i < size / sizeof *items; i++)
		if (items[i].a_type < COUNT_OF(vector.values))
			vector.values[items[i].a_type] = items[i].a_un.a_val;
	return vector;
}

char *procfs_read_maps(pid_t pid)
{
	char *maps = procfs_read(NULL, "%d/maps", pid);
	AUTO_ARRAY pid_list tids = {0};
	if (!maps || !*maps)
		procfs_list(&tids, "%d/task", pid);
	for (size_t i = 0; i < tids.count && (!maps || !*maps); i++) {
		free(maps);
		maps = procfs_read(NULL, "%d/maps", tids.items[i]);
	}
	return maps;
}
