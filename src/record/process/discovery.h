/* Finds the threads and processes that are to be recorded, and that the table does not have yet. */
#pragma once

#include "record/process/matcher.h"
#include "target/new_threads.h"

struct discovery {
	struct process_table *table;
	bool follows_children;
	bool has_selectors;
	struct matcher matcher;
	struct new_thread_watch watch;
	int64_t complete_nsec; /* all that was born before then has been found */
	bool scan_wanted;
	int64_t scan_due_nsec;
	int64_t match_due_nsec;
	int64_t poll_due_nsec;
};

/*
 * Watches for ids after `last_id`, or with 0, for those handed out from now on. Their threads count
 * from `since_nsec` at the earliest.
 */
void discovery_init(struct discovery *discovery, struct process_table *table,
		    const struct selection *selection, bool follow_children, pid_t last_id,
		    int64_t since_nsec);
void discovery_deinit(struct discovery *discovery);
/* Call it before polling, from a thread that has only just been started. */
void discovery_start(struct discovery *discovery);

/* Cheap enough for every tick. */
void discovery_poll(struct discovery *discovery, int64_t now_nsec);
/* No thread of the target has started another since the last poll, until this time. */
void discovery_note_calm(struct discovery *discovery, int64_t nsec);
/* Lists /proc, and so misses nothing. */
void discovery_scan(struct discovery *discovery);
