#include "analysis/task_totals.h"

#include "analysis/place.h"

/* By the run's stacks, as a view may hide the markers. */
static void note_kind(struct profile *profile, const struct catalog *catalog, struct stack stack)
{
	const char *kind = NULL;
	for (uint32_t i = 0; i < stack.depth && !kind; i++)
		kind = task_kind_of(catalog, stack.frames[i]);
	if (kind)
		profile->task_kind =
			!profile->task_kind || profile->task_kind == kind ? kind : "task";
}

void merge_task_totals(struct profile *profile, const struct run *run,
		       const struct run_totals *totals, int64_t covered_usec)
{
	for (uint32_t row = 1; row <= table_count(&totals->samples); row++) {
		const struct activity *activity = table_key(&totals->samples, row);
		note_kind(profile, &run->catalog, catalog_stack(&run->catalog, activity->stack));
	}
	int64_t usec = totals->lists_tasks ? totals->interval_usec : covered_usec;
	profile->task_usec += MIN(usec, INT64_MAX - profile->task_usec);
}

double samples_per_read(const struct profile *profile)
{
	uint64_t reads = profile->stats.totals[STAT_TASK_READS];
	return reads ? MAX((double)profile->recorded_task_samples / (double)reads, 1) : 1;
}
