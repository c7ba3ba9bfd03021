/*
 * The sums of one run while it is read, in the run's own ids and on its own clock. Threads are
 * filtered only after it ends, when their names are final.
 */
#pragma once

#include "analysis/heap_usage.h"
#include "analysis/recordings.h"
#include "analysis/survivors.h"

struct window_holding {
	int64_t start_usec;
	int64_t end_usec;
	struct holder_entry entry;
};

struct run_totals {
	const struct run *run;
	struct placement placement;
	struct view view;
	unsigned keep;
	int64_t interval_usec;

	/* By stack id: counts not yet in `samples`. This saves hashing most entries. */
	ARRAY(struct window_entry) pending;
	struct table samples; /* struct activity to a uint64_t count, of threads or of tasks */
	struct table growth;  /* struct activity to uint64_t bytes, unless pages are tracked */
	struct table holders; /* struct holding to a uint64_t count */
	ARRAY(struct window_holding) holdings; /* the same by window */
	struct table loop_blocks;	       /* struct activity to struct block_totals */
	struct heap_usage heap;
	struct survivors *survivors; /* owned; NULL unless they are needed */
	struct timeline timeline;    /* but for its levels */

	/* The range, widened to the windows that were counted whole. */
	int64_t start_usec;
	int64_t end_usec;
	bool rounded;
	bool lists_tasks; /* as a dump does, which has one sample of each however long it took */
};

struct run_totals *run_totals_create(const struct run *run, struct placement placement,
				     const struct view *view, unsigned keep);
void run_totals_destroy(struct run_totals *totals);

/* The caller has checked that no sum can overflow. */
void run_totals_add(struct run_totals *totals, const struct window *window);
/* Completes the tables after the last window. */
void run_totals_close(struct run_totals *totals);
