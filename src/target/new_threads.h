/*
 * Notices new threads and processes. /proc/loadavg ends with the id that was handed out last, so
 * one short read says whether any id is new, however many threads there are.
 */
#pragma once

#include "target/procfs.h"

#include <sys/param.h>

struct thread_ids {
	pid_t tid;
	pid_t pid;
	pid_t parent_pid;
};

/* An id that /proc does not show: its owner is gone already, or is still being made. */
struct awaited_id {
	pid_t id;
	unsigned polls;
	bool is_known; /* the caller sets this to have it left out */
};

/* Whether the next read looks for it. */
static inline bool awaited_id_is_due(const struct awaited_id *awaited)
{
	return powerof2(awaited->polls);
}

struct new_thread_watch {
	int loadavg_fd;
	pid_t last_id;
	bool trusted; /* some containers put a made-up loadavg in its place */
	ARRAY(struct awaited_id) awaited;
	ARRAY(struct thread_ids) found; /* what the latest poll found, oldest first */
};

/* Watches for ids after `last_id`, or with 0, for those handed out from now on. */
void new_thread_watch_init(struct new_thread_watch *watch, pid_t last_id);
void new_thread_watch_deinit(struct new_thread_watch *watch);

/* Call it before polling, from a thread that has only just been started: its id tests the file. */
void new_thread_watch_test(struct new_thread_watch *watch);
/* Returns false if new threads may have been missed, so that /proc must be listed instead. */
bool new_thread_watch_poll(struct new_thread_watch *watch);
/* After each poll: looks for the awaited ids, and fills `found`. */
void new_thread_watch_read(struct new_thread_watch *watch);

/* Returns false if there is no such thread. */
bool thread_ids_read(pid_t tid, struct thread_ids *ids);
