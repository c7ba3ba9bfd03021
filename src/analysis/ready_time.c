#include "analysis/ready_time.h"

#include "base/clock.h"

/* A share is large from a quarter of the ready time on. */
enum { LARGE_SHARE_DIVISOR = 4 };

/* A program that mostly sleeps has a large share too, so the amount counts as well. */
enum { MATTERS_ELAPSED_DIVISOR = 50, STARVED_ELAPSED_DIVISOR = 20 };
#define MATTERS_LEAST_USEC (10 * USEC_PER_MSEC)
#define STARVED_LEAST_USEC (50 * USEC_PER_MSEC)

struct ready_time ready_time_of_samples(const struct profile *profile)
{
	return (struct ready_time){profile->phase_usec[PHASE_CPU],
				   profile->phase_usec[PHASE_QUEUED],
				   (uint64_t)(profile->end_usec - profile->start_usec)};
}

struct ready_time ready_time_of_stats(const struct stats *stats, int64_t elapsed_usec)
{
	const uint64_t *totals = stats->totals;
	return (struct ready_time){totals[STAT_USER_USEC] + totals[STAT_SYSTEM_USEC],
				   totals[STAT_QUEUED_USEC], (uint64_t)elapsed_usec};
}

static bool has_large_share(struct ready_time ready)
{
	return ready.queued_usec >= (ready.cpu_usec + ready.queued_usec) / LARGE_SHARE_DIVISOR;
}

bool queueing_matters(struct ready_time ready)
{
	return ready.queued_usec > ready.elapsed_usec / MATTERS_ELAPSED_DIVISOR ||
	       (has_large_share(ready) && ready.queued_usec >= MATTERS_LEAST_USEC);
}

bool is_starved(struct ready_time ready)
{
	return has_large_share(ready) && ready.queued_usec >= STARVED_LEAST_USEC &&
	       ready.queued_usec >= ready.elapsed_usec / STARVED_ELAPSED_DIVISOR;
}
