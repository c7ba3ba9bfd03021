/* The part of a profile that has times. It grows with the length of a recording. */
#pragma once

#include "model/window.h"

/*
 * `usec` of one activity, spread evenly from start to end. For timed samples that is exactly
 * the time between the two. Where only a window's sums are known, they are the window's bounds.
 */
struct activity_span {
	int64_t start_usec;
	int64_t end_usec;
	struct activity activity;
	uint64_t usec;
	uint64_t samples;
	bool timed;
};

/* The resident memory of all processes together, from now until the next level. */
struct resident_level {
	int64_t ts_usec;
	uint64_t anonymous_bytes;
	uint64_t file_bytes;
	uint64_t shared_bytes;
};

static inline uint64_t resident_bytes(const struct resident_level *level)
{
	return level->anonymous_bytes + level->file_bytes + level->shared_bytes;
}

/* Pages that were touched in the range, or the release of such pages. */
struct resident_change {
	int64_t ts_usec;
	int64_t touched_usec;
	thread_id thread;
	stack_id stack;
	uint64_t bytes;
	uint32_t cause; /* 0 if it is charged */
	bool released;
	bool estimated;
	bool is_charged; /* whole, as the growth of a run that does not track pages */
};

typedef ARRAY(struct resident_change) resident_change_list;

/* A sampled allocation and its lifetime. */
struct heap_block {
	int64_t start_usec;
	int64_t end_usec; /* END_OF_TIME if it was never freed */
	thread_id thread; /* 0, as is the stack, if the view leaves out its thread */
	stack_id stack;
	string_id allocator;
	uint32_t recording; /* from 0; each has a peak of its own */
	bool at_exit;	    /* it ended with its process, so it is live at the recording's end */
	bool carried;	    /* live from start_usec on, but not allocated then */
	uint64_t size;	    /* as requested */
	uint64_t bytes;	    /* the unbiased weight */
};

/* A sampled allocation that is still live at the end of its recording. */
struct leaked_block {
	int64_t ts_usec; /* of the allocation, in whichever run that was */
	thread_id thread;
	stack_id stack;
	string_id allocator;
	uint64_t size;
	uint64_t bytes;
};

/* A window's count for one holder of what threads waited on. Only its proportions matter. */
struct holder_span {
	int64_t start_usec;
	int64_t end_usec;
	int32_t pid; /* of the waiters */
	stack_id stack;
	string_id waits_on;
	stack_id holder_stack;
	int32_t holder_tid; /* 0 if it is unknown, or deadlocked and so may wait for itself */
	uint64_t count;
};

/* Each list is in order of its first member. */
struct timeline {
	const struct catalog *catalog; /* that its ids belong to */
	ARRAY(struct activity_span) spans;
	bool exact; /* every span is made of timed samples */
	/* The first level is the one that held when the range began. */
	ARRAY(struct resident_level) levels;
	ARRAY(struct memory_growth) growth;  /* every rise of a level */
	resident_change_list changes;	     /* kept for METRIC_RSS too, which is made of them */
	ARRAY(struct memory_growth) lasting; /* the part of the touches that stayed */
	/* Those that were live in the range. Every thread's are here, as they decide the peak. */
	ARRAY(struct heap_block) heap;
	ARRAY(struct leaked_block) leaks;
	ARRAY(struct holder_span) holders; /* in no order */
};

/* Which parts of the timeline to keep, and what else that only some formats show. */
enum keep {
	KEEP_TIMED_SPANS = 1,  /* spans, so long as they are exact */
	KEEP_WINDOW_SPANS = 2, /* with KEEP_TIMED_SPANS: inexact spans too */
	KEEP_RESIDENT = 4,
	KEEP_HEAP = 8,
	KEEP_TRACKS = KEEP_TIMED_SPANS | KEEP_WINDOW_SPANS | KEEP_RESIDENT | KEEP_HEAP,
	KEEP_HOLDER_SPANS = 16,
	KEEP_HELD_WAITS = 32,
	KEEP_LOOP_BLOCKS = 64,
	KEEP_COMPANION = 128,
	KEEP_LEAKS = 256,
	KEEP_RISES = 512,
};

void timeline_deinit(struct timeline *timeline);

/* Spans of one timeline. */
typedef ARRAY(const struct activity_span *) span_list;

/* By thread, and then by time. */
void sort_spans_by_thread(span_list *spans);

/*
 * Sorts the lists. Until now each of `levels` was one process's difference from its last level;
 * this adds them up. `keep` is a set of enum keep.
 */
void timeline_finish(struct timeline *timeline, unsigned keep);
