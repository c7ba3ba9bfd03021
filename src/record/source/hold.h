/*
 * Samples a running thread from its own CPU, where it cannot run meanwhile. The proof is that sprof
 * was on that CPU, and that the thread's count of timeslices did not move. No signal is sent.
 */
#pragma once

#include "record/source/sampler.h"
#include "target/perf_ring.h"

struct hold_source;

struct hold_source *hold_source_of(const struct sampler *sampler);

/* Each returns false if it has learned something that may call for another method. */

/* Gives a runtime's frames. */
bool hold_sample(struct hold_source *holds, struct thread *thread, const struct schedstat *now);
/* Gives native frames too, to any depth: the hold begins at a perf sample. */
bool hold_sample_with_registers(struct hold_source *holds, struct thread *thread,
				const struct schedstat *now);
/* The same at the cost of a plain hold: the kernel reports the registers as the hold begins. */
bool hold_sample_at_switch(struct hold_source *holds, struct thread *thread,
			   const struct schedstat *now);

/* How much of the thread's stack its samples must hold. */
uint32_t hold_stack_bytes(const struct hold_source *holds, const struct thread *thread);

enum probe_result { PROBE_TAKEN, PROBE_NO_CPU, PROBE_FAILED };

/*
 * A hold at a perf sample, with a ring of the caller's. The stack is built, but counts for none of
 * the thread's time.
 */
enum probe_result hold_probe(struct hold_source *holds, struct thread *thread,
			     struct perf_ring *ring);
