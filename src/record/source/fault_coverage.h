/*
 * Gives threads the perf events that sample their page faults, within a budget of descriptors. A
 * young thread has those of its parent. A new period cannot reach events that were inherited, so
 * it takes new events, and a thread that lives on gets its own.
 */
#pragma once

#include "record/account/fault_pace.h"
#include "record/source/sampler.h"
#include "target/fault_events.h"

/* The events that were opened on one thread at one time. */
struct fault_family;

struct fault_coverage {
	struct sampler *sampler;
	struct fault_rings *rings;
	struct thread_part thread_part;
	struct process_part process_part;
	struct random random;
	ARRAY(struct fault_family *) families;
	struct map by_event_id;
	thread_list waiting; /* for events of their own */
	long descriptors;
	int64_t paced_nsec;
};

void fault_coverage_init(struct fault_coverage *coverage, struct sampler *sampler,
			 struct fault_rings *rings);
/* Closes all events. */
void fault_coverage_deinit(struct fault_coverage *coverage);
void fault_coverage_handle_event(struct fault_coverage *coverage,
				 const struct process_event *event);

enum fault_need {
	NEEDS_NO_SAMPLES,
	NEEDS_SAMPLES,
	NEEDS_HOLDS, /* it has a runtime, so each sample wakes a watcher and costs more */
};

void fault_coverage_set_need(struct fault_coverage *coverage, struct process *process,
			     enum fault_need need);
/* Whether any of its threads has had events since its latest exec. */
bool fault_coverage_has_process(const struct fault_coverage *coverage,
				const struct process *process);
/* The thread's period, or 0 if it has no events of its own. */
uint64_t fault_coverage_period(const struct fault_coverage *coverage, const struct thread *thread);

void fault_coverage_begin_reading(struct fault_coverage *coverage);
/* The family that a sample counts for; NULL if it is void, or another has that fault too. */
struct fault_family *fault_coverage_accept(struct fault_coverage *coverage,
					   const struct fault *fault);
/* Returns the faults that the sample stands for. */
uint64_t fault_coverage_count(struct fault_coverage *coverage, struct fault_family *family,
			      const struct fault *fault, const struct built_stack *built);
/* The thread has made memory resident that no sample stands for. */
void fault_coverage_note_missed(struct fault_coverage *coverage, struct thread *thread,
				bool in_few_faults);
void fault_coverage_set_resting(struct fault_coverage *coverage, struct thread *thread,
				bool is_resting);

/* After the rings were read: opens, replaces and closes events. */
void fault_coverage_update(struct fault_coverage *coverage);
