#include "target/pid_namespace.h"

#include "base/cleanup.h"
#include "target/procfs.h"

/* Ended threads stay cached up to about this many, since the target may still name them. */
enum { MOST_ENDED_THREADS = 4096 };

/* NSpid lists the thread's ids, outermost first. Returns how many, or 0 if the thread is gone. */
static size_t read_ids(pid_t tid, pid_t *inner_tid)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", tid);
	const char *ids = procfs_status_text(status, "NSpid");
	size_t levels = 0;
	*inner_tid = tid;
	for (char *end; ids && *ids != '\n'; ids = end, levels++) {
		pid_t id = (pid_t)strtol(ids, &end, 10);
		if (end == ids)
			break;
		*inner_tid = id;
	}
	/* A kernel without CONFIG_PID_NS has no such line. */
	return status ? MAX(levels, 1) : 0;
}

/* The link for children leads nowhere until their namespace has its first process. */
static bool children_get_another_namespace(void)
{
	struct stat link;
	return lstat("/proc/self/ns/pid_for_children", &link) == 0 &&
	       procfs_stat("self/ns/pid_for_children").st_ino != procfs_stat("self/ns/pid").st_ino;
}

bool pid_namespace_check(struct error *error)
{
	struct stat link;
	if (lstat("/proc/self", &link) != 0)
		return error_set(error, "/proc is not mounted; run mount -t proc proc /proc");

	/* An outer /proc lists several ids for sprof, which may be equal. Any other lists none. */
	pid_t inner_pid;
	AUTO_FREE char *status = procfs_read(NULL, "self/status");
	if (procfs_status_number(status, "Tgid") != getpid() || read_ids(getpid(), &inner_pid) != 1)
		return error_set(
			error, "/proc belongs to another pid namespace, so its pids mean other "
			       "processes; mount this one's, as unshare --mount-proc does, or give "
			       "nsenter both --pid and --mount");
	/* copy_process refuses CLONE_THREAD then. */
	return !children_get_another_namespace() ||
	       error_set(error, "cannot start threads: sprof is not in the pid namespace that its "
				"children get; add --fork to unshare, or drop nsenter's --no-fork");
}

pid_t pid_namespace_inner_id(pid_t tid)
{
	pid_t inner_tid;
	read_ids(tid, &inner_tid);
	return inner_tid;
}

uint32_t pid_namespace_of(pid_t tid)
{
	return (uint32_t)procfs_stat("%d/ns/pid", tid).st_ino;
}

pid_t pid_namespace_find_process(uint32_t namespace, pid_t inner_pid)
{
	AUTO_ARRAY pid_list pids = {0};
	procfs_list(&pids, ".");
	array_for_each (pid, &pids)
		if (pid_namespace_of(*pid) == namespace &&
		    pid_namespace_inner_id(*pid) == inner_pid)
			return *pid;
	return 0;
}

void tid_map_deinit(struct tid_map *map)
{
	map_deinit(&map->outer_ids);
}

static void list_threads(struct tid_map *map)
{
	AUTO_ARRAY pid_list tids = {0};
	procfs_list(&tids, "%d/task", map->pid);
	if (map->outer_ids.count > tids.count + MOST_ENDED_THREADS)
		map_deinit(&map->outer_ids);
	pid_t inner_tid;
	array_for_each (tid, &tids)
		if (read_ids(*tid, &inner_tid) > 0)
			map_put(&map->outer_ids, (uint64_t)inner_tid, (void *)(intptr_t)*tid);
}

pid_t tid_map_outer_id(struct tid_map *map, pid_t inner_tid)
{
	pid_t inner_pid;
	if (map->levels == 0)
		map->levels = read_ids(map->pid, &inner_pid);
	if (map->levels == 1)
		return inner_tid;
	if (!map_get(&map->outer_ids, (uint64_t)inner_tid))
		list_threads(map);
	return (pid_t)(intptr_t)map_get(&map->outer_ids, (uint64_t)inner_tid);
}
