/*
 * Chooses how many of a thread's page faults go to one sample. A thread that takes few has all of
 * them sampled. Any other period is a prime, and soon gives way to another, so that it cannot keep
 * step with a loop.
 */
#pragma once

#include "base/random.h"

#include <stdbool.h>

struct fault_budget {
	double samples_per_sec;
	double samples_at_once; /* from one reading to the next */
	uint64_t samples_per_period;
};

enum { COMPARED_SAMPLES = 16, EARLIER_SAMPLES = 32 };

/* All zeros is a thread that has taken no faults. */
struct fault_pace {
	uint64_t new_faults; /* since the latest advance */
	double recent_faults;
	double largest_burst;
	double wanted_period;

	uint64_t samples; /* with the present period */
	bool keeps_step;
	const void *stacks[COMPARED_SAMPLES + EARLIER_SAMPLES]; /* the latest; only compared */
	uint64_t all_samples;
};

/* A sample that stands for so many faults. */
void fault_pace_note(struct fault_pace *pace, uint64_t faults, const void *stack);
/* After each reading. Returns whether the period should be replaced. */
bool fault_pace_advance(struct fault_pace *pace, uint64_t period, int64_t elapsed_nsec,
			const struct fault_budget *budget);
/* Gives the next period. */
uint64_t fault_pace_choose(struct fault_pace *pace, uint64_t old_period, struct random *random);
/* The period for a sudden burst, which fills a ring at this one; or 0 if none does. */
uint64_t fault_pace_backup_period(uint64_t period, struct random *random);
