/*
 * What some stretch of time cost. A slice holds its own copy of every name, so it outlives the
 * run that it came from, and dropping it frees all that only it needed.
 */
#pragma once

#include "model/run.h"

/* Measures come in pairs, and a mode fills one pair: microseconds, or bytes in heap mode. */
enum measure {
	MEASURE_RUNNING = STATE_RUNNING,
	MEASURE_WAITING = STATE_WAITING,
	MEASURE_LIVE,
	MEASURE_ALLOCATED,
	MEASURE_COUNT,
};

/* What an amount is charged to. It is a key, so it has no padding. */
struct slice_key {
	thread_id thread;
	stack_id stack;
	uint32_t measure;
};

struct slice {
	struct run run;	      /* its catalog, its threads, and the stats of this time alone */
	struct table amounts; /* uint64_t by struct slice_key */
	int64_t duration_usec;
};

struct slice *slice_create(void);
/* Accepts NULL. */
void slice_destroy(struct slice *slice);

/* Adds a table of amounts by struct slice_key, whose ids belong to `run`. */
void slice_add(struct slice *slice, const struct run *run, const struct table *amounts);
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
