/* Finds what a thread did for most of a stretch, from its samples. */
#pragma once

#include "record/writer/batch.h"

struct tallied_activity {
	struct raw_activity activity;
	uint64_t count;
};

/* All zeros is empty. It holds its stacks. */
struct activity_tally {
	ARRAY(struct tallied_activity) activities;
	uint64_t total;
};

/* Leaves it empty. */
void activity_tally_deinit(struct activity_tally *tally);
void activity_tally_add(struct activity_tally *tally, struct raw_activity activity);

/*
 * The longest chain of calls that over half of the samples share, with its most frequent lines. The
 * tally is not empty.
 */
struct raw_activity activity_tally_majority(const struct activity_tally *tally,
					    struct stack_table *table);
