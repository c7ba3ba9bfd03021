/*
 * The running stacks of a thread that may not be stopped. The ledger still decides how many
 * samples the thread gets; the kernel's samples, in order, decide which stacks they have.
 */
#pragma once

#include "record/sampler.h"

/* Starts `thread->perf` if need be, and walks what is new. Returns the latest trace, or 0. */
trace_id perf_feed_update(struct sampler *sampler, struct thread *thread);
void perf_feed_close(struct thread *thread);

/* The oldest trace that was not yet used, or 0. Accepts NULL. */
trace_id perf_feed_take(struct perf_feed *feed);

void perf_feed_carry(struct sampler *sampler, struct perf_feed *feed, const struct batch *last);
