/* Turns what the preloaded shim reports into heap events with stacks. */
#pragma once

#include "record/heap_channel.h"
#include "record/sampler.h"

struct heap_tracker *heap_tracker_create(struct sampler *sampler);
void heap_tracker_destroy(struct heap_tracker *tracker);

/* The sampling thread's sleep in heap mode: serves the shim until `until_nsec` at the latest. */
void heap_tracker_serve(struct heap_tracker *tracker, int64_t until_nsec);
/* Before a process that has ended is removed. */
void heap_tracker_process_ended(struct heap_tracker *tracker, struct process *process);
/* Before the last window is cut. */
void heap_tracker_finish(struct heap_tracker *tracker);

/* A new run has started after `last`. Threads already have their new ids. */
void heap_tracker_carry(struct heap_tracker *tracker, const struct batch *last);
