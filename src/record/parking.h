/*
 * Spares long-idle threads a look at every tick. The process's CPU clock is the sum of its
 * threads' times: while the active threads explain all of it, no parked thread has run.
 */
#pragma once

#include "record/sampler.h"

/* Parks the threads that have been idle long enough. */
void parking_park_idle(struct process *process);

/* Checks the clock, and looks for the threads that ran until `deadline_nsec`. */
void parking_patrol(struct sampler *sampler, struct process *process, int64_t deadline_nsec);

/* The same, in full and whether or not it is due. */
void parking_audit(struct sampler *sampler, struct process *process);
