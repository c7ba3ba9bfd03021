/* Samples a thread by stopping it briefly. One that is slow to stop is left pending. */
#pragma once

#include "record/sampler.h"

void stops_sample_running(struct sampler *sampler, struct thread *thread,
			  const struct schedstat *now);
/* For a wait whose stack needs registers that /proc lacks. Returns false if the stop fails. */
bool stops_sample_waiting(struct sampler *sampler, struct thread *thread,
			  const struct task_call *call);
/* Whether a thread that was stopped for its registers has merely gone back to that same wait. */
bool stops_has_resettled(const struct thread *thread, const struct task_call *call,
			 const struct schedstat *now);

/* Samples and releases threads as they stop. Returns true if any is pending at `until_nsec`. */
bool stops_collect(struct sampler *sampler, int64_t until_nsec);
