/*
 * Turns observations into sample counts, so that they add up: to a thread's elapsed time in wall
 * mode, to its CPU time in cpu mode. A slot is "paid" when it has been given to a stack.
 */
#pragma once

#include "record/sampler.h"

/* For a thread that has just been found. The CPU time of a newborn counts from zero. */
void ledger_open(struct sampler *sampler, struct thread *thread, const struct schedstat *first,
		 bool newborn);
/* Every reading of a thread's schedstat passes through here. */
void ledger_note_cpu(struct sampler *sampler, struct thread *thread, const struct schedstat *now);

/* The thread is doing something new. */
void ledger_observe(struct sampler *sampler, struct thread *thread, struct activity activity,
		    const struct schedstat *now);
/* The thread has provably not moved. */
void ledger_confirm(struct sampler *sampler, struct thread *thread);

/* Pays what is certain, before a window is cut. */
void ledger_flush(struct sampler *sampler, struct thread *thread);
/* Pays everything: the run or the thread has ended. */
void ledger_settle(struct sampler *sampler, struct thread *thread);
/* The same for a thread that is gone, once. */
void ledger_close(struct sampler *sampler, struct thread *thread);

/* CPU time that the process used in threads that ended before they could be read. */
void ledger_pay_departed(struct sampler *sampler, struct process *process, int64_t cpu_nsec);
