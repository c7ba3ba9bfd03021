/* A slice's functions, threads, waits or callers, costliest first. They borrow its names. */
#pragma once

#include "analysis/ranking.h"
#include "top/slice.h"

_Static_assert((int)MEASURE_COUNT <= (int)RANK_MEASURES, "a rank holds every measure");

struct top_query {
	int32_t pid; /* with tid, the only thread to count; 0 for all */
	int32_t tid;
	bool lines; /* tell the lines of a function apart */
	int sort_column;
	const char *filter; /* a part of the name or path, in either case; may be NULL */
};

struct top_row {
	/* For a thread, its frame is where the thread mostly is. That of a root's caller is 0. */
	struct rank rank;
	thread_id thread; /* 0 unless the row is a thread's */
	/* Of a wait, or the first alone of a thread that mostly waits on one thing. */
	string_id waits_on;
	string_id syscall;
	bool is_wait;
	/* Of a caller: it and its own callers, as far out as all of its stacks agree. */
	struct stack chain;
};

typedef ARRAY(struct top_row) top_row_list;

top_row_list function_rows(const struct slice *slice, const struct top_query *query);
top_row_list thread_rows(const struct slice *slice, const struct top_query *query);
/* Waiting by what it was on, or else by system call. A row's frame is where it mostly was. */
top_row_list wait_rows(const struct slice *slice, const struct top_query *query);
/* Divides the cost of the frame's function among the callers of its outermost call. */
top_row_list caller_rows(const struct slice *slice, const struct top_query *query, frame_id frame);

/* A new string: the thread's name and, where the slice has it, the title of its process. */
char *thread_title(const struct slice *slice, thread_id id);

/* The sum of a measure over the query's threads. */
uint64_t query_total(const struct slice *slice, const struct top_query *query,
		     enum measure measure);
