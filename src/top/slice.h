/*
 * What some stretch of time cost. A slice holds its own copy of every name, so it outlives the
 * run that it came from, and dropping it frees all that only it needed.
 */
#pragma once

#include "analysis/view.h"

/* Microseconds, or bytes in heap mode. They are paired as in analysis/ranking.h. */
enum measure {
	MEASURE_RUNNING, /* on a CPU */
	MEASURE_WAITING,
	MEASURE_LIVE,
	MEASURE_ALLOCATED,
	MEASURE_QUEUED,
	MEASURE_COUNT,
};

static inline bool measure_counts_bytes(enum measure measure)
{
	return measure == MEASURE_LIVE || measure == MEASURE_ALLOCATED;
}

/* What an amount is charged to. It is a key, so it has no padding. */
struct slice_key {
	thread_id thread;
	stack_id stack;
	uint32_t measure;
	string_id waits_on;
	string_id syscall;
};

struct slice {
	struct run run;	      /* its catalog, its threads, and the stats of this time alone */
	struct table amounts; /* uint64_t by struct slice_key */
	struct table titles;  /* string_id by pid; empty where there is a single target */
	int64_t duration_usec;
	bool of_tasks; /* its threads then only stand for processes */
};

struct slice *slice_create(void);
/* Accepts NULL. */
void slice_destroy(struct slice *slice);

/* Adds what the view has of a table of amounts by struct slice_key, whose ids belong to `run`. */
void slice_add(struct slice *slice, const struct run *run, const struct table *amounts,
	       const struct view *view);
void slice_set_title(struct slice *slice, int32_t pid, const char *title);
/* "" when unknown. */
const char *slice_title(const struct slice *slice, int32_t pid);
/* Adds all of a later slice. */
void slice_merge(struct slice *slice, const struct slice *later);

static inline const struct slice_key *slice_key_at(const struct table *amounts, uint32_t row)
{
	return table_key(amounts, row);
}

static inline uint64_t *amount_at(const struct table *amounts, uint32_t row)
{
	return table_value(amounts, row);
}
