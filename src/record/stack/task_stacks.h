/*
 * Builds the raw stacks of tasks. A sample's stack, from the leaf: the task's own frames, a marker
 * that names it, and then the sample's stack of the task that awaits it, or where it was created.
 */
#pragma once

#include "record/writer/buffer.h"
#include "runtime/runtime_set.h"

/* Set the first three members; the rest starts as zeros. */
struct task_stacks {
	struct sample_buffer *buffer;
	/* The latest stack of a thread, or NULL. */
	const struct raw_stack *(*thread_stack)(void *context, pid_t tid);
	void *context;

	struct runtime_set *runtimes;
	struct runtime *runtime;
	struct task task;
	struct map awaiting;   /* the stacks of tasks that await others, by address */
	struct interner names; /* that markers have shown */
};

struct task_sample {
	enum task_result result;
	struct raw_activity activity; /* unless the task is absent */
	bool is_counted;	      /* false too if the tasks that it awaits stand for it */
};

void task_stacks_deinit(struct task_stacks *stacks);

/* Comes before the reads of one moment. */
void task_stacks_begin(struct task_stacks *stacks, struct runtime_set *runtimes,
		       struct runtime *runtime);
struct task_sample task_stacks_sample(struct task_stacks *stacks, uint64_t address);

/* For a dump: lists every task in the sample buffer, and counts one sample of each. */
void task_stacks_list_all(struct task_stacks *stacks, struct runtime_set *runtimes);
