/*
 * Takes a runtime's frames at the instant of a sampled page fault. The sample wakes a watcher on
 * that CPU, which preempts the thread before it returns from the fault. The proof is a hold's.
 * Faults come at any time, so the watchers have runtimes of their own, apart from the sampler's.
 */
#pragma once

#include "record/source/sampler.h"
#include "target/fault_events.h"

struct fault_holds;

/* The watchers start with the first process. */
struct fault_holds *fault_holds_create(struct sampler *sampler, const struct fault_rings *rings);
/* Accepts NULL. */
void fault_holds_destroy(struct fault_holds *holds);

/* Adds a process that has a runtime, or keeps up with its mappings and execs. */
void fault_holds_update(struct fault_holds *holds, const struct thread *any_thread);
/* Accepts a process that was never added. */
void fault_holds_remove(struct fault_holds *holds, const struct process *process);

/* Returns NULL if there are none. They last until the next call. */
const struct frame_list *fault_holds_take(struct fault_holds *holds,
					  const struct perf_sample *sample);
/* After a reading that began then: drops the frames of earlier samples. */
void fault_holds_flush(struct fault_holds *holds, int64_t began_nsec);
