/*
 * The running stacks of a thread that may not be stopped, from a perf event of its own. Accounting
 * still decides how many samples the thread gets; the kernel's samples decide their stacks.
 */
#pragma once

#include "record/source/sampler.h"

struct perf_source;

struct perf_source *perf_source_of(const struct sampler *sampler);

bool perf_is_open(const struct perf_source *perf, const struct thread *thread);
/* Opens the event if need be, and queues its new stacks. Returns the latest one, or NULL. */
const struct raw_stack *perf_update(struct perf_source *perf, struct thread *thread);
/* Does nothing if no event is open. */
void perf_close(struct perf_source *perf, const struct thread *thread);
