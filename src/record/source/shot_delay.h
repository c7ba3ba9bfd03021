/* Where in its thread's CPU time a shot falls, so that it shows a fair moment. */
#pragma once

#include "record/source/sampler.h"
#include "target/perf_ring.h"

struct shot_delays {
	struct random random;
	int64_t timer_nsec; /* 0 until it is needed */
};

/* Returns whether the thread has a CPU now. */
bool shot_delay_arm(const struct sampler *sampler, struct shot_delays *delays,
		    const struct thread *thread, struct perf_ring *ring,
		    const struct schedstat *now);

/*
 * A queued thread's sample would show where it wakes, which has earned no CPU time, so the armed
 * shot is moved to a random point of its timeslices. Returns false if these are too short.
 */
bool shot_delay_for_queued(struct sampler *sampler, struct shot_delays *delays,
			   struct thread *thread, struct perf_ring *ring,
			   const struct schedstat *now);
