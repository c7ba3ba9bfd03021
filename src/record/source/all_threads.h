/* Polls every thread at each tick: the running ones first, then the others as time allows. */
#pragma once

#include "record/source/sampler.h"

/*
 * Before when no tick is needed, or 0. In CPU mode that is so while perf events sample the busy
 * threads, and the others are idle.
 */
int64_t all_threads_tick_due_nsec(const struct sampler *sampler);
