/*
 * A running thread's native stacks, from a perf event of its own. Accounting still decides how
 * many samples the thread gets; the kernel's samples decide their stacks.
 */
#pragma once

#include "record/source/sampler.h"

struct perf_source;

struct perf_source *perf_source_of(const struct sampler *sampler);

/* Queues the stacks that the kernel has sampled. It comes before each observation of a thread. */
void perf_collect(struct perf_source *perf, struct thread *thread);
/* Returns false if no event can be had. A one-shot sample may be left pending, as a stop may. */
bool perf_sample_running(struct perf_source *perf, struct thread *thread, enum perf_timing timing,
			 const struct schedstat *now);
/* Both, for a thread that ran on unpolled. Returns false if its event has given no stack. */
bool perf_catch_up(struct perf_source *perf, struct thread *thread, const struct schedstat *now);
/* For a thread that is sampled in another way, or not at all. */
void perf_close(struct perf_source *perf, const struct thread *thread);
