/*
 * Lets the sampling thread sleep through ticks. That is possible while each thread either waits or
 * has a periodic perf event, since the kernel wakes sprof as soon as one of them switches.
 */
#pragma once

#include "record/source/sampler.h"

struct tickless_source;

struct tickless_source *tickless_source_of(const struct sampler *sampler);

/* For how long ticks can be slept through; 0 if the next one is needed. */
int64_t tickless_span_nsec(struct tickless_source *tickless);
/* Returns the time until which no thread switched. */
int64_t tickless_wait(struct tickless_source *tickless, int64_t until_nsec);
/* Stands in for the ticks that were slept through, of which the open slot's is the last. */
void tickless_catch_up(struct tickless_source *tickless, int64_t slots);
