#include "image/perf_map.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/interval_tree.h"
#include "image/function_name.h"
#include "image/paths.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { CHUNK_SIZE = 64 << 10, MAX_MEMORY = 256 << 20 };

struct jit_function {
	struct interval range;
	char name[];
};

struct perf_map {
	int folder; /* the process's private /tmp, or AT_FDCWD if it shares sprof's */
	char *path;
	uid_t owner;
	ino_t inode;
	off_t read_up_to;
	struct interval_tree functions;
	size_t memory;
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

struct perf_map *perf_map_create(pid_t pid, struct jit_owner owner)
{
	struct perf_map *map = xcalloc(1, sizeof *map);
	map->folder = open_private_tmp(pid);
	map->path =
		xasprintf("%sperf-%d.map", map->folder == AT_FDCWD ? "/tmp/" : "", owner.inner_pid);
	map->owner = owner.uid;
	return map;
}

static void forget_all(struct perf_map *map)
{
	interval_tree_deinit(&map->functions);
	map->read_up_to = 0;
	map->memory = 0;
}

void perf_map_destroy(struct perf_map *map)
{
	if (!map)
		return;
	forget_all(map);
	cleanup_close(&map->folder);
	free(map->path);
	free(map);
}

static size_t size_with_name(const char *name)
{
	return sizeof(struct jit_function) + strlen(name) + 1;
}

static void insert(struct perf_map *map, uint64_t start, uint64_t end, const char *name)
{
	if (start >= end || map->memory > MAX_MEMORY)
		return;
	size_t size = size_with_name(name);
	struct jit_function *function = xcalloc(1, size);
	function->range = (struct interval){start, end};
	memcpy(function->name, name, size - sizeof *function);
	interval_tree_insert(&map->functions, function);
	map->memory += size;
}

static void override(struct perf_map *map, uint64_t start, uint64_t end, const char *name)
{
	struct jit_function *old;
	while ((old = interval_tree_take_overlap(&map->functions, (struct interval){start, end}))) {
		map->memory -= size_with_name(old->name);
		insert(map, old->range.start, start, old->name);
		insert(map, end, old->range.end, old->name);
		free(old);
	}
	insert(map, start, end, name);
}

static void read_line(struct perf_map *map, char *line)
{
	char *after_start, *name;
	uint64_t start = strtoull(line, &after_start, 16);
	uint64_t end = start + strtoull(after_start, &name, 16);
	if (*after_start != ' ' || *name != ' ' || end <= start)
		return;
	name += strspn(name, " ");
	name[MIN(strcspn(name, "\r"), MAX_NAME_LENGTH)] = '\0';
	if (*name)
		override(map, start, end, name);
}

/* Returns the number of bytes consumed. A last line without its newline is left. */
static size_t read_chunk(struct perf_map *map, char *chunk, size_t size)
{
	char *line = chunk;
	for (char *end; (end = memchr(line, '\n', size - (size_t)(line - chunk))); line = end + 1) {
		*end = '\0';
		read_line(map, line);
	}
	/* An overlong line is skipped. A hole stops the reading, as a sparse file can be huge. */
	if (line == chunk && size == CHUNK_SIZE && !memchr(chunk, '\0', size))
		return size;
	return (size_t)(line - chunk);
}

/* Anyone may write to /tmp, and so make up names for another user's process. */
static bool is_trusted(const struct perf_map *map, uid_t owner)
{
	return map->owner == UNKNOWN_UID || owner == map->owner || owner == 0 || owner == geteuid();
}

static void read_new_lines(struct perf_map *map)
{
	AUTO_CLOSE int fd = open_regular_file(map->folder, map->path, O_NOFOLLOW);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0 || !is_trusted(map, status.st_uid))
		return;
	if (status.st_ino != map->inode || status.st_size < map->read_up_to)
		forget_all(map);
	map->inode = status.st_ino;

	char chunk[CHUNK_SIZE];
	for (size_t used = 1; used > 0 && map->read_up_to < status.st_size;) {
		ssize_t size = pread(fd, chunk, sizeof chunk, map->read_up_to);
		used = size > 0 ? read_chunk(map, chunk, (size_t)size) : 0;
		map->read_up_to += (off_t)used;
	}
}

const char *perf_map_find(struct perf_map *map, uint64_t address)
{
	read_new_lines(map);
	const struct jit_function *function = interval_tree_find(&map->functions, address);
	return function ? function->name : NULL;
}
