/* One look at one thread: without a stop if it waits, with a brief one if it runs. */
#pragma once

#include "record/sampler.h"

/* A thread that is slow to stop is left pending, for visit_collect_stops. */
void visit_thread(struct sampler *sampler, struct thread *thread);

/* Samples and releases threads as they stop. Returns true if any is pending at `until_nsec`. */
bool visit_collect_stops(struct sampler *sampler, int64_t until_nsec);
