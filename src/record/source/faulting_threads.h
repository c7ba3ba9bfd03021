/* Finds the threads of a process that took page faults, and attributes a rise to their stacks. */
#pragma once

#include "record/account/growth.h"
#include "record/source/poll.h"

/* What the processes of a recording share. */
struct fault_context {
	struct sampler *sampler;
	struct poll_source *poll;
	struct thread_part part;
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

void fault_context_init(struct fault_context *context, struct sampler *sampler);
void fault_context_remove_thread(const struct fault_context *context, const struct thread *thread);

/* The faults that the process's threads have taken so far are left out. */
void faulting_threads_init(struct faulting_threads *threads, const struct fault_context *context,
			   struct process *process);
void faulting_threads_deinit(struct faulting_threads *threads);

void faulting_threads_saw_running(struct faulting_threads *threads, struct thread *thread,
				  const struct raw_stack *stack);
/* Ends the time since the previous call, and writes its rise, if any, as growth. */
void faulting_threads_attribute(struct faulting_threads *threads, const struct resident_rise *rise,
				int64_t ts_usec);
