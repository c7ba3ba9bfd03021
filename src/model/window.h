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
	uint32_t state;	   /* enum state */
	string_id syscall; /* the name of the call that a waiting thread is in, or 0 */
	uint32_t queued;   /* a running thread was ready, but had no CPU */
};

struct window_entry {
	struct activity activity;
	uint64_t count;
};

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

/* A thread that waits for a mutex. */
struct lock_wait {
	thread_id thread;
	int32_t owner_tid;
	uint64_t address;
	bool deadlocked; /* it is part of a cycle */
};

struct window {
	int64_t start_usec;
	int64_t end_usec;
	ARRAY(struct window_entry) entries;
	/*
	 * Empty unless sample times are kept. They repeat the entries, less any that were dropped,
	 * and are in time order within each thread.
	 */
	ARRAY(struct timed_sample) raw;
	ARRAY(struct memory_level) levels;  /* in time order */
	ARRAY(struct memory_growth) growth; /* in time order */
	ARRAY(struct heap_event) heap;	    /* in time order */
	ARRAY(struct lock_wait) locks;
};

/* Empties the window but keeps its memory. */
void window_clear(struct window *window);
void window_deinit(struct window *window);

/* Whether the time of each of its samples is known. */
bool window_is_timed(const struct window *window);
