/* One look at one thread: without a stop if it waits, with a brief one if it runs. */
#pragma once

#include "record/sampler.h"

/* A thread that is slow to stop is left pending, for stops_collect. */
void visit_thread(struct sampler *sampler, struct thread *thread);
