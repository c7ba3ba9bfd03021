/*
 * For growth that no sampled fault stands for: finds the threads that took other page faults, and
 * estimates their stacks from where they were seen running. A guess would be wrong for a slow rise,
 * so that stands under a marker.
 */
#pragma once

#include "record/account/growth.h"
#include "record/account/growth_pool.h"
#include "record/source/fault_samples.h"
#include "record/source/poll.h"

/* What the processes of a recording share. */
struct fault_context {
	struct sampler *sampler;
	struct poll_source *poll;
	struct fault_samples *samples;
	struct thread_part part;
	struct random random;
	uint64_t level_error_bytes;
};

struct faulting_threads {
	const struct fault_context *context;
	struct process *process;
	/* Seen running since the previous rise was attributed, or given a share of that rise. */
	ARRAY(struct fault_counter *) watched;
	ARRAY(struct fault_share) shares;
	size_t next_active;
	size_t next_idle;
};

void fault_context_init(struct fault_context *context, struct sampler *sampler,
			struct fault_samples *samples);
void fault_context_remove_thread(const struct fault_context *context, const struct thread *thread);

/* The faults that the process's threads have taken so far are left out. */
void faulting_threads_init(struct faulting_threads *threads, const struct fault_context *context,
			   struct process *process);
void faulting_threads_deinit(struct faulting_threads *threads);

void faulting_threads_saw_running(struct faulting_threads *threads, struct thread *thread,
				  const struct raw_stack *stack);
void faulting_threads_note_sampled(struct faulting_threads *threads, pid_t tid, uint64_t faults);
/* Ends the time since the previous call, and divides its rise, if any. The stacks are not held. */
charge_list faulting_threads_attribute(struct faulting_threads *threads,
				       const struct resident_rise *rise, bool is_jump);
