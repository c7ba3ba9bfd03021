/*
 * Finds what the holder of a lock is doing. Its stack counts only if it is proven to be from within
 * the hold: the thread stood still while both were read, or no waiter was woken in between.
 */
#pragma once

#include "record/source/hold.h"
#include "record/source/locks.h"

enum { MOST_BUSY_LOCKS = 4, MOST_PROBE_RINGS = 4 };

struct holder_stacks {
	struct sampler *sampler;
	struct locks_source *locks;
	struct hold_source *holds;
	struct random random;

	/* Those that change hands too often for a sample to fall between two readings. */
	struct busy_lock {
		uint64_t key;
		int64_t nsec;
	} busy[MOST_BUSY_LOCKS];
	unsigned wanted_probes;	 /* in this tick, */
	unsigned earlier_probes; /* and in the latest that wanted any */
	struct probe_ring {
		pid_t tid;
		struct perf_ring ring;
		int64_t used_nsec;
	} rings[MOST_PROBE_RINGS];
};

struct holder_sample {
	struct thread *thread; /* NULL unless the holder is a recorded thread */
	struct raw_activity activity;
	uint64_t weight; /* 0 to leave this moment out; above 1, it stands for those left out */
	bool is_unread;	 /* the holder waits, and a later poll will tell where */
};

void holder_stacks_init(struct holder_stacks *stacks, struct sampler *sampler);
void holder_stacks_deinit(struct holder_stacks *stacks);
void holder_stacks_handle_event(struct holder_stacks *stacks, const struct process_event *event);

void holder_stacks_note_still(struct holder_stacks *stacks, const struct thread *thread,
			      int64_t time_nsec);
void holder_stacks_begin_tick(struct holder_stacks *stacks);
/* The lock has a waiter. */
struct holder_sample holder_stacks_sample(struct holder_stacks *stacks,
					  struct contended_lock *lock);
