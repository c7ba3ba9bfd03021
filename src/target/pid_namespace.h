/*
 * Translates ids between pid namespaces. An outer id is the one in sprof's /proc. An inner id is
 * the one that a thread has in its own namespace, and so the one in the target's memory.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"

#include <sys/types.h>

/* Checks that the ids in /proc are those that sprof's system calls take. */
bool pid_namespace_check(struct error *error);

/* `tid` itself if the thread is gone. */
pid_t pid_namespace_inner_id(pid_t tid);
/* The inode number of the thread's namespace, or 0. */
uint32_t pid_namespace_of(pid_t tid);
/* The outer id of a process in the given namespace, or 0. It searches all of /proc. */
pid_t pid_namespace_find_process(uint32_t namespace, pid_t inner_pid);

/* Caches the outer ids of one process's threads. At first only `pid` is set. */
struct tid_map {
	pid_t pid;
	size_t levels; /* of namespaces, from sprof's to the process's; 0 until that is read */
	struct map outer_ids;
};

void tid_map_deinit(struct tid_map *map);
/* In a nested namespace, returns 0 for a thread that ended before it was seen. */
pid_t tid_map_outer_id(struct tid_map *map, pid_t inner_tid);
