#include "target/live_mappings.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "target/pid_namespace.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

struct live_mappings {
	struct mapping_source source;
	struct process_memory memory;
};

/* The kernel's struct procmap_query, which the headers of most distributions still lack. */
struct kernel_query {
	uint64_t size, flags, address;
	uint64_t start, end, permissions, page_size, offset, inode;
	uint32_t major, minor, name_size, build_id_size;
	uint64_t name, build_id;
};

#define QUERY_REQUEST _IOWR('f', 17, struct kernel_query)
enum { QUERY_EXECUTABLE = 0x04, QUERY_OR_NEXT = 0x10, QUERY_FILE_BACKED = 0x20 };

static enum mapping_answer query_kernel(int maps_fd, struct kernel_query query,
					struct mapping *mapping)
{
	query.size = sizeof query;
	if (kernel_ioctl(maps_fd, QUERY_REQUEST, &query) != 0) {
		if (errno == ENOENT)
			return MAPPING_ABSENT;
		return errno == ESRCH ? MAPPING_PROCESS_GONE : MAPPING_CANNOT_ASK;
	}
	*mapping = (struct mapping){
		.start = query.start,
		.end = query.end,
		.offset = query.offset,
		.device = makedev(query.major, query.minor),
		.inode = query.inode,
		.name = query.name_size > 0 ? (const char *)query.name : "",
	};
	return MAPPING_FOUND;
}

/* PROCMAP_QUERY skips the unwanted mappings, many times faster than `maps` prints them. */
static enum mapping_answer list_by_queries(struct mapping_list *list, int maps_fd,
					   enum mapping_filter filter)
{
	char name[PATH_MAX];
	struct kernel_query query = {
		.flags = QUERY_OR_NEXT |
			 (filter == MAPPINGS_OF_CODE ? QUERY_EXECUTABLE : QUERY_FILE_BACKED),
		.name = (uintptr_t)name,
		.name_size = sizeof name,
	};
	struct mapping mapping;
	enum mapping_answer answer;
	while ((answer = query_kernel(maps_fd, query, &mapping)) == MAPPING_FOUND) {
		mapping_list_add(list, mapping);
		query.address = mapping.end;
	}
	return answer;
}

static bool list_mappings(struct mapping_source *source, pid_t tid, enum mapping_filter filter,
			  struct mapping_list *list)
{
	(void)source;
	AUTO_CLOSE int maps_fd = procfs_open("%d/maps", tid);
	if (maps_fd < 0)
		return false;
	enum mapping_answer last = list_by_queries(list, maps_fd, filter);
	if (last == MAPPING_CANNOT_ASK) { /* PROCMAP_QUERY came with Linux 6.11 */
		list->mappings.count = 0;
		AUTO_FREE char *text = procfs_read(NULL, "%d/maps", tid);
		mapping_list_parse(list, text, filter);
	}
	return last != MAPPING_PROCESS_GONE && list->mappings.count > 0;
}

static bool query_mappings(struct mapping_source *source, pid_t tid, struct mapping_query *queries,
			   size_t count)
{
	(void)source;
	AUTO_CLOSE int maps_fd = procfs_open("%d/maps", tid);
	if (maps_fd < 0)
		return false;
	for (struct mapping_query *query = queries; query < queries + count; query++) {
		struct kernel_query request = {.flags = QUERY_EXECUTABLE,
					       .address = query->address};
		query->answer = query_kernel(maps_fd, request, &query->mapping);
	}
	return true;
}

static int64_t read_code_size(struct mapping_source *source, pid_t tid)
{
	(void)source;
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", tid);
	if (!status)
		return 0;
	return MAX(procfs_status_number(status, "VmExe") + procfs_status_number(status, "VmLib"),
		   0);
}

static bool thread_has_ended(struct mapping_source *source, pid_t tid)
{
	(void)source;
	AUTO_FREE char *sizes = procfs_read(NULL, "%d/statm", tid);
	return !sizes || sizes[0] == '0';
}

/*
 * Returns an O_PATH descriptor of a regular file. A real open could have effects, since the path
 * may lead to a device or a pipe by now. An `inode` of 0 accepts any file. Device numbers are not
 * compared: see struct mapping.
 */
PRINTF_LIKE(3)
static int locate(struct stat *status, uint64_t inode, const char *format, ...)
{
	char path[2 * PATH_MAX];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);

	AUTO_CLOSE int fd = procfs_open_path(path, O_PATH | O_CLOEXEC);
	bool matches = fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode) &&
		       (inode == 0 || status->st_ino == inode);
	return matches ? take_fd(&fd) : -1;
}

/* Only root may follow the links in map_files. */
static int locate_by_range(pid_t tid, const struct mapping *mapping, uint64_t inode,
			   struct stat *status)
{
	return locate(status, inode, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
		      mapping->end);
}

static int locate_file(struct mapping_source *source, pid_t tid, const struct mapping *mapping,
		       struct stat *status)
{
	(void)source;
	int fd = locate_by_range(tid, mapping, mapping->inode, status);
	if (fd < 0)
		fd = locate(status, mapping->inode, "/proc/%d/exe", tid);
	if (fd < 0)
		fd = locate(status, mapping->inode, "/proc/%d/root%s", tid, mapping->name);
	if (fd < 0) /* after a chroot, the name starts from our root instead */
		fd = locate(status, mapping->inode, "%s", mapping->name);
	if (fd < 0) /* some overlays number their inodes anew */
		fd = locate_by_range(tid, mapping, 0, status);
	return fd;
}

static int open_file(struct mapping_source *source, int located)
{
	(void)source;
	return procfs_open("self/fd/%d", located);
}

static const struct memory *memory_through(struct mapping_source *source, pid_t tid)
{
	struct live_mappings *live = CONTAINER_OF(source, struct live_mappings, source);
	live->memory = process_memory_of(tid);
	return &live->memory.memory;
}

static void read_owner(pid_t pid, pid_t *inner_pid, uid_t *uid)
{
	*inner_pid = pid_namespace_inner_id(pid);
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", pid);
	/* The fourth id is the one that owns new files. */
	char *uids = (char *)procfs_status_text(status, "Uid");
	for (int i = 0; uids && i < 4; i++)
		*uid = (uid_t)strtoul(uids, &uids, 10);
}

static void destroy(struct mapping_source *source)
{
	free(CONTAINER_OF(source, struct live_mappings, source));
}

struct mapping_source *live_mappings_create(pid_t pid)
{
	struct live_mappings *live = xcalloc(1, sizeof *live);
	live->source = (struct mapping_source){
		.pid = pid,
		.is_live = true,
		.list = list_mappings,
		.query = query_mappings,
		.code_size = read_code_size,
		.thread_has_ended = thread_has_ended,
		.locate_file = locate_file,
		.open_file = open_file,
		.memory = memory_through,
		.read_owner = read_owner,
		.destroy = destroy,
	};
	return &live->source;
}
