/*
 * The sums of one run while it is read, in the run's own ids and on its own clock. Threads are
 * filtered only after it ends, when their names are final.
 */
#pragma once

#include "analysis/heap_usage.h"
#include "analysis/recordings.h"

struct tally {
	struct placement placement;
	struct view view;
	unsigned keep;
	int64_t interval_usec;

	/* By stack id: counts not yet in `samples`. Most entries end here, and are never hashed. */
	ARRAY(struct window_entry) recent;
	struct table samples; /* struct activity to a uint64_t count */
	struct table growth;  /* struct activity to uint64_t bytes */
	struct holdings holdings;
	struct timeline timeline; /* but for its levels */

	/* The range, widened to the windows that were counted whole. */
	int64_t start_usec;
	int64_t end_usec;
	bool rounded;
};

struct tally *tally_create(const struct run *run, struct placement placement,
			   const struct view *view, unsigned keep);
void tally_destroy(struct tally *tally);

/* The caller has checked that no sum can overflow. */
void tally_add(struct tally *tally, const struct window *window);
/* Completes the tables after the last window. */
void tally_close(struct tally *tally);

void timeline_deinit(struct timeline *timeline);
