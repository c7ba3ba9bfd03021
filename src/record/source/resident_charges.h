/*
 * Gives the changes of one process's resident memory to stacks: each rise as growth, and the pages
 * that are touched and released. Sampled faults come first, and faulting_threads.c has the rest.
 */
#pragma once

#include "record/account/fault_streak.h"
#include "record/account/resident_pages.h"
#include "record/source/faulting_threads.h"
#include "record/source/touched_pages.h"

struct resident_charges {
	struct fault_context *context;
	struct process *process;
	struct faulting_threads threads;
	struct resident_pages pages;
	uint64_t execs;
	struct page_reader reader;
	struct fault_streak streak;

	uint64_t weight_bytes; /* the most that a recent sample stood for */
	int64_t read_nsec;
	uint64_t steep_bytes; /* of an unbroken steep rise without samples */
	int64_t jump_nsec;    /* of the latest reading at which that was a jump */

	/* A rise goes first to the stacks that have not been seen to give pages back. */
	struct growth_pool keepers;
	struct growth_pool releasers;

	/* As of the latest comparison of the two. */
	uint64_t process_faults;
	uint64_t sampled_faults;
};

/* What the process holds at this first level is charged to nobody. */
void resident_charges_init(struct resident_charges *charges, struct fault_context *context,
			   struct process *process, const struct memory_level *level);
void resident_charges_deinit(struct resident_charges *charges);

/*
 * Takes the process's touches, and returns the part of the rise that they do not stand for. The
 * last reading of all checks every page.
 */
uint64_t resident_charges_update(struct resident_charges *charges, const struct memory_level *old,
				 const struct memory_level *new, int64_t ts_usec, bool is_last);
