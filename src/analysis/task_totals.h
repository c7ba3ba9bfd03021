/* What a profile of tasks knows besides their time. */
#pragma once

#include "analysis/profile.h"
#include "analysis/run_totals.h"

/* For a run that has ended, of which the profile covers this much. */
void merge_task_totals(struct profile *profile, const struct run *run,
		       const struct run_totals *totals, int64_t covered_usec);

/* How many tasks there were on average, if they cost this much. */
static inline double average_tasks(const struct profile *profile, uint64_t usec)
{
	return profile->task_usec ? (double)usec / (double)profile->task_usec : 0;
}

/* Tasks may be read less often than they are counted, which makes for more noise. 1 for threads. */
double samples_per_read(const struct profile *profile);
