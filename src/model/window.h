/*
 * What happened in one stretch of a run. Times are microseconds since the run's start, and ids
 * belong to the run. All zeros is an empty window.
 */
#pragma once

#include "model/run.h"

/* What samples have in common when they are counted together. It has no padding. */
struct activity {
	thread_id thread;
	stack_id stack;
	uint32_t state;	    /* enum state */
	string_id syscall;  /* the name of the call that a waiting thread is in, or 0 */
	uint32_t queued;    /* a running thread was ready, but had no CPU */
	string_id waits_on; /* the file, peer, child or lock that a waiting thread waits on, or 0 */
};

struct window_entry {
	struct activity activity;
	uint64_t count;
};

typedef ARRAY(struct window_entry) entry_list;

/* `count` equal samples in a row, one interval apart, from ts_usec on. */
struct timed_sample {
	int64_t ts_usec;
	struct activity activity;
	uint64_t count;
};

/* A process's resident memory from now until its next level; all zeros once it has ended. */
struct memory_level {
	int64_t ts_usec;
	int32_t pid;
	uint64_t anonymous_bytes;
	uint64_t file_bytes;
	uint64_t shared_bytes;
};

/* One stack's share of the rise that led to the level with the same time. */
struct memory_growth {
	int64_t ts_usec;
	thread_id thread;
	stack_id stack;
	uint64_t bytes;
	bool estimated; /* the thread was seen running there, but no page fault was sampled */
};

/* The markers that reports explain. */
#define BETWEEN_SAMPLES "[between samples]"
#define ENDED_CHILDREN "[ended children]"
#define IN_THE_KERNEL "[in the kernel]"
#define INTERPRETED_FRAMES_LOST "[interpreted frames lost]"
#define SLOW_GROWTH "[slow growth]" /* a rise that is too slow for its stacks to be estimated */

/* Pages that a stack has made resident, or that it had made so and that have been given back. */
struct page_change {
	int64_t ts_usec;
	thread_id thread; /* that touched them, as did the stack */
	stack_id stack;
	uint64_t bytes;
	bool estimated; /* as for growth */
	bool released;
	int64_t age_usec; /* of released pages: since their touch, which may be in an earlier run */
};

/* A sampled allocation, or the end of one. A free sets only the time and the id. */
struct heap_event {
	int64_t ts_usec;
	uint64_t id; /* from 1, rising with each allocation of the run */
	bool is_free;
	bool at_exit; /* a free that is only the end of the block's process */
	bool carried; /* live, but not new: from an earlier run, or what a partial munmap left */
	thread_id thread;
	stack_id stack;
	string_id allocator; /* "malloc", "calloc", "mmap", ... */
	uint64_t size;	     /* as requested */
	uint64_t bytes;	     /* the unbiased weight; it stands for bytes / size allocations */
};

/* In a dump: a thread that waits for a lock with a known owner. */
struct lock_wait {
	thread_id thread;
	int32_t owner_pid; /* 0 if it is the thread's own process */
	int32_t owner_tid;
	uint64_t address; /* 0 for a file lock */
	string_id name;	  /* as in `waits_on`, or 0 */
	bool deadlocked;  /* it is part of a cycle */
	bool timed;	  /* it has a timeout */
};

/*
 * Samples in which threads waited for a lock, and what its holder did then. They repeat time that
 * the entries have, and only their proportions are meant to be used. It has no padding.
 */
struct holding {
	/* The thread is the process's first, and stands for any that waited at this stack. */
	struct activity waiter;
	/*
	 * The last of the chain of holders. Its thread is 0 if it was not seen or is not recorded,
	 * and its stack is then a marker that says so.
	 */
	struct activity holder;
	string_id through;   /* what the last waiter of a longer chain waited on, or 0 */
	uint32_t deadlocked; /* the chain is a cycle, and the holder is the first in it */
};

struct holder_entry {
	struct holding holding;
	uint64_t count;
};

/* In a dump: one task. */
struct listed_task {
	struct activity activity; /* as in `tasks`, but the stack has only its own frames */
	string_id kind;		  /* "task", "goroutine", "greenlet" */
	string_id name;		  /* or 0 */
	uint64_t id;		  /* within its process */
	uint64_t awaited_by;	  /* an id, or 0 */
	stack_id creator;	  /* where it was started, or 0 */
};

/* One callback that kept an event loop from all others for long. */
struct loop_block {
	int64_t ts_usec;
	int64_t duration_usec;
	struct activity activity; /* what the loop's thread did for most of that time */
};

struct window {
	int64_t start_usec;
	int64_t end_usec;
	entry_list entries;
	/*
	 * Empty unless sample times are kept. They repeat the entries, less any that were dropped,
	 * and are in time order within each thread.
	 */
	ARRAY(struct timed_sample) raw;
	ARRAY(struct memory_level) levels;  /* in time order */
	ARRAY(struct memory_growth) growth; /* in time order */
	ARRAY(struct page_change) pages;    /* in time order */
	ARRAY(struct heap_event) heap;	    /* in time order */
	ARRAY(struct holder_entry) holders;
	/*
	 * The samples of tasks, which are no part of the entries. A task belongs to a process, so
	 * the thread is that one's first. A queued task is ready, and waits for its turn.
	 */
	entry_list tasks;
	ARRAY(struct loop_block) loop_blocks; /* each in the window in which it ended */

	/* Only in a dump. */
	ARRAY(struct lock_wait) locks;
	ARRAY(thread_id) gil_holders;
	ARRAY(struct listed_task) task_list;
};

/* Empties the window but keeps its memory. */
void window_clear(struct window *window);
void window_deinit(struct window *window);

/* Whether the time of each of its samples is known. */
bool window_is_timed(const struct window *window);
