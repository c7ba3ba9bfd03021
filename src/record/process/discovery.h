/* Finds the threads and child processes that the process table does not have yet. */
#pragma once

#include "record/process/table.h"
#include "target/new_threads.h"

struct discovery {
	struct process_table *table;
	bool follows_children;
	struct new_thread_watch watch;
	bool scan_wanted;
	int64_t scan_due_nsec;
	int64_t poll_due_nsec;
};

/* Watches for ids after `last_id`, or with 0, for those handed out from now on. */
void discovery_init(struct discovery *discovery, struct process_table *table, bool follow_children,
		    pid_t last_id);
void discovery_deinit(struct discovery *discovery);
/* Call it before polling, from a thread that has only just been started. */
void discovery_start(struct discovery *discovery);

/* Cheap enough for every tick. */
void discovery_poll(struct discovery *discovery, int64_t now_nsec);
/* Lists /proc, and so misses nothing. */
void discovery_scan(struct discovery *discovery);
