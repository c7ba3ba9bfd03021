/* Tells the ledger what a look at a thread has found. `now` is its schedstat at that look. */
#pragma once

#include "record/sampler.h"

/* Returns false, and marks the thread, if it is gone. */
bool sighting_read_schedstat(struct sampler *sampler, struct thread *thread, struct schedstat *now);

void sighting_running(struct sampler *sampler, struct thread *thread, trace_id trace,
		      const struct schedstat *now);
void sighting_waiting(struct sampler *sampler, struct thread *thread, trace_id trace, long call,
		      const struct schedstat *now);
/* The stack cannot be had, but the time still counts, under this one frame. */
void sighting_marker(struct sampler *sampler, struct thread *thread, const char *marker,
		     const struct schedstat *now);
