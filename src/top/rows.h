/* A slice's functions, threads or callers, costliest first. They borrow the slice's names. */
#pragma once

#include "export/names.h"
#include "top/slice.h"

/* Each measure has two columns: a function's own cost, and that with all it calls. */
enum { COLUMNS_PER_MEASURE = 2, COLUMN_COUNT = MEASURE_COUNT * COLUMNS_PER_MEASURE };

static inline int self_column(enum measure measure)
{
	return (int)measure * COLUMNS_PER_MEASURE;
}

static inline int total_column(enum measure measure)
{
	return self_column(measure) + 1;
}

static inline enum measure column_measure(int column)
{
	return (enum measure)(column / COLUMNS_PER_MEASURE);
}

struct top_query {
	int32_t pid; /* with tid, the only thread to count; 0 for all */
	int32_t tid;
	bool lines; /* tell the lines of a function apart */
	int sort_column;
	const char *filter; /* a part of the name or path, in either case; may be NULL */
};

struct top_row {
	uint64_t amounts[COLUMN_COUNT];
	/* A function's costliest line, or where a thread mostly is. 0 for the caller of a root. */
	frame_id frame;
	uint32_t height;  /* how far it ever is from the leaf */
	thread_id thread; /* of a thread's standing */
	/* Of a caller: it and its own callers, as far out as all of its stacks agree. */
	struct stack chain;
};

typedef ARRAY(struct top_row) top_row_list;

top_row_list function_rows(const struct slice *slice, const struct top_query *query);
top_row_list thread_rows(const struct slice *slice, const struct top_query *query);
/* Divides the cost of the frame's function among the callers of its outermost call. */
top_row_list caller_rows(const struct slice *slice, const struct top_query *query, frame_id frame);

/* The sum of a measure over the query's threads. */
uint64_t query_total(const struct slice *slice, const struct top_query *query,
		     enum measure measure);
