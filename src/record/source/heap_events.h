/* Turns what the shims report into heap events with stacks. */
#pragma once

#include "record/account/live_allocations.h"
#include "record/source/heap_programs.h"

struct heap_events {
	struct sampler *sampler;
	struct process_part part;
	struct heap_senders senders;
	struct heap_programs programs;
	struct heap_log log;
	struct random random;
	uint64_t latest_sampled_key; /* 0 before the first sample */
};

/* It must not move afterwards. */
void heap_events_init(struct heap_events *heap, struct sampler *sampler);
void heap_events_deinit(struct heap_events *heap);

/* Handles the messages before the ticket `end`. */
void heap_events_receive(struct heap_events *heap, struct channel_reader *reader, uint64_t end,
			 bool skip_unfinished);
void heap_events_count_drops(struct heap_events *heap, uint64_t count);

/* After an exec: frees all that the process held. */
void heap_events_forget_program(struct heap_events *heap, const struct process *process);
/* Mappings from before an attach may yet be committed or moved. `maps` is overwritten, or NULL. */
void heap_events_add_older_mappings(struct heap_events *heap, const struct process *process,
				    char *maps);
/* Now and then, for a program that has a shim. */
void heap_events_check_objects(struct heap_events *heap, struct thread *thread);

void heap_events_end_process(struct heap_events *heap, const struct process *process);
void heap_events_remove_process(struct heap_events *heap, const struct process *process);
void heap_events_restate(struct heap_events *heap);
