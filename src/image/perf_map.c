#include "image/perf_map.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/function_name.h"
#include "image/jit_lines.h"
#include "image/paths.h"
#include "image/refusals.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>

enum { CHUNK_SIZE = 64 << 10, TAIL_SIZE = 64, MAX_MEMORY = 256 << 20 };

struct perf_map {
	atomic_size_t references;
	pid_t pid;
	int folder; /* the process's private /tmp, or AT_FDCWD if it shares sprof's */
	char *path;
	char *why_missing;
	_Atomic uid_t owner;

	/* Only the symbolizer's thread uses these. */
	ino_t inode; /* 0 until a file has been read */
	uid_t file_owner;
	long changed_nsec;
	off_t read_up_to;
	/* The bytes before that, which tell whether the file was written anew. */
	char tail[TAIL_SIZE];
	struct jit_lines lines;
	uint64_t lines_read;
	const char *refusal;
};

static int open_private_tmp(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/root/tmp", pid);
	AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat theirs, ours;
	if (folder < 0 || fstat(folder, &theirs) != 0 ||
	    (stat("/tmp", &ours) == 0 && ours.st_dev == theirs.st_dev &&
	     ours.st_ino == theirs.st_ino))
		return AT_FDCWD;
	return take_fd(&folder);
}

struct perf_map *perf_map_create(pid_t pid, pid_t inner_pid, const char *remedy)
{
	struct perf_map *map = xcalloc(1, sizeof *map);
	atomic_init(&map->references, 1);
	atomic_init(&map->owner, UNKNOWN_UID);
	map->pid = pid;
	map->folder = open_private_tmp(pid);
	map->path = xasprintf("%sperf-%d.map", map->folder == AT_FDCWD ? "/tmp/" : "", inner_pid);
	map->why_missing = xasprintf(
		"it was generated at run time, and there is no /tmp/perf-PID.map; %s", remedy);
	return map;
}

struct perf_map *perf_map_retain(struct perf_map *map)
{
	atomic_fetch_add(&map->references, 1);
	return map;
}

void perf_map_release(struct perf_map *map)
{
	if (!map || atomic_fetch_sub(&map->references, 1) > 1)
		return;
	jit_lines_deinit(&map->lines);
	cleanup_close(&map->folder);
	free(map->why_missing);
	free(map->path);
	free(map);
}

bool perf_map_may_grow(const struct perf_map *map)
{
	AUTO_FREE char *path = xasprintf("/proc/%d", map->pid);
	return access(path, F_OK) == 0;
}

void perf_map_set_owner(struct perf_map *map, uid_t owner)
{
	if (owner != UNKNOWN_UID)
		map->owner = owner;
}

bool perf_map_stat(const struct perf_map *map, struct stat *status)
{
	return fstatat(map->folder, map->path, status, AT_SYMLINK_NOFOLLOW) == 0;
}

static void read_line(struct perf_map *map, char *line, uint64_t position)
{
	char *after_start, *name;
	uint64_t start = strtoull(line, &after_start, 16);
	uint64_t end = start + strtoull(after_start, &name, 16);
	if (*after_start != ' ' || *name != ' ' || end <= start)
		return;
	name += strspn(name, " ");
	name[MIN(strcspn(name, "\r"), MAX_NAME_LENGTH)] = '\0';
	if (!*name)
		return;
	jit_lines_add(&map->lines, (struct jit_line){start, end, position, name});
	map->lines_read++;
}

/* Returns the number of bytes consumed. A last line without its newline is left. */
static size_t read_chunk(struct perf_map *map, char *chunk, size_t size)
{
	char *line = chunk;
	for (char *end; (end = memchr(line, '\n', size - (size_t)(line - chunk))); line = end + 1) {
		*end = '\0';
		read_line(map, line, (uint64_t)(map->read_up_to + (line - chunk)));
	}
	/* An overlong line is skipped. A hole stops the reading, as a sparse file can be huge. */
	if (line == chunk && size == CHUNK_SIZE && !memchr(chunk, '\0', size))
		return size;
	return (size_t)(line - chunk);
}

/* Anyone may write to /tmp, and so make up names for another user's process. */
static bool is_trusted(const struct perf_map *map, const struct stat *status)
{
	uid_t owner = status->st_uid;
	return owner == map->owner || owner == 0 || owner == geteuid() ||
	       (status->st_ino == map->inode && owner == map->file_owner);
}

static void refuse(struct perf_map *map, struct interner *messages, const char *what,
		   const char *why)
{
	struct refusals refusals = {.messages = messages};
	refusals_add(&refusals, "%s/tmp/%s %s", what, basename(map->path), why);
	map->refusal = refusals.first;
}

static void read_tail(int fd, off_t end, char tail[TAIL_SIZE])
{
	size_t size = (size_t)MIN(end, TAIL_SIZE);
	memset(tail, 0, TAIL_SIZE);
	if (pread(fd, tail, size, end - (off_t)size) < 0)
		memset(tail, 0, TAIL_SIZE);
}

static void read_new_lines(struct perf_map *map, int fd, off_t file_size, struct interner *refusals)
{
	char chunk[CHUNK_SIZE];
	for (size_t used = 1; used > 0 && map->read_up_to < file_size;) {
		/* If the old lines were kept instead, newer code would get their names. */
		if (map->lines.memory > MAX_MEMORY) {
			jit_lines_deinit(&map->lines);
			refuse(map, refusals, "the older lines of ",
			       "were passed over: they take more than 256 MiB; have the runtime "
			       "list only functions");
		}
		ssize_t size = pread(fd, chunk, sizeof chunk, map->read_up_to);
		used = size > 0 ? read_chunk(map, chunk, (size_t)size) : 0;
		map->read_up_to += (off_t)used;
	}
	read_tail(fd, map->read_up_to, map->tail);
}

void perf_map_update(struct perf_map *map, struct interner *refusals)
{
	struct stat status;
	if (!perf_map_stat(map, &status) ||
	    (status.st_ino == map->inode && status.st_size == map->read_up_to &&
	     status.st_mtim.tv_nsec == map->changed_nsec))
		return;
	AUTO_CLOSE int fd = open_regular_file(map->folder, map->path, O_NOFOLLOW);
	if (fd < 0 || fstat(fd, &status) != 0) {
		refuse(map, refusals, "",
		       "was passed over: it cannot be opened; make it a readable file, and not a "
		       "link");
		return;
	}
	if (!is_trusted(map, &status)) {
		refuse(map, refusals, "",
		       "was passed over: it is not known to belong to the process's user; remove "
		       "it, or run sprof as its owner");
		return;
	}
	char tail[TAIL_SIZE];
	read_tail(fd, map->read_up_to, tail);
	if (status.st_ino != map->inode || memcmp(tail, map->tail, TAIL_SIZE) != 0) {
		jit_lines_deinit(&map->lines);
		map->read_up_to = 0;
		map->refusal = NULL;
	}
	map->inode = status.st_ino;
	map->file_owner = status.st_uid;
	map->changed_nsec = status.st_mtim.tv_nsec;
	read_new_lines(map, fd, status.st_size, refusals);
}

uint64_t perf_map_lines_read(const struct perf_map *map)
{
	return map->lines_read;
}

const char *perf_map_find(const struct perf_map *map, uint64_t address, uint64_t size)
{
	return jit_lines_find(&map->lines, address, size);
}

const char *perf_map_explain(const struct perf_map *map)
{
	if (map->refusal)
		return map->refusal;
	return map->inode ? "it was generated at run time, and /tmp/perf-PID.map does not list it; "
			    "have the runtime list all its code, or write the map again"
			  : map->why_missing;
}
