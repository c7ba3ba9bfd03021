/* The time in which threads were ready to run, and whether too much of it passed in the queue. */
#pragma once

#include "analysis/profile.h"

struct ready_time {
	uint64_t cpu_usec;
	uint64_t queued_usec;
	uint64_t elapsed_usec; /* the stretch that the threads had those sums in */
};

/* Only wall mode marks queued samples, and a view may have dropped them or the others. */
static inline bool samples_give_ready_time(enum mode mode, phase_set phases)
{
	return mode == MODE_WALL && (phases & ONLY_RUNNING) == ONLY_RUNNING;
}

struct ready_time ready_time_of_samples(const struct profile *profile);
/* As the kernel counted it, for all threads and whatever the view. */
struct ready_time ready_time_of_stats(const struct stats *stats, int64_t elapsed_usec);

/* Whether the queued time deserves a table or a column. Every wake-up adds a little. */
bool queueing_matters(struct ready_time ready);
bool is_starved(struct ready_time ready);
