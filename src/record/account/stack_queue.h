/* Stacks that the kernel has sampled in one thread, until accounting gives each a slot. */
#pragma once

#include "record/writer/raw_stack.h"

enum { STACK_QUEUE_SIZE = 128 };

/* All zeros is empty. It holds its stacks. */
struct stack_queue {
	const struct raw_stack *stacks[STACK_QUEUE_SIZE];
	uint64_t taken;
	uint64_t added;
};

/* Accepts NULL. */
static inline bool stack_queue_is_empty(const struct stack_queue *queue)
{
	return !queue || queue->taken == queue->added;
}

static inline int64_t stack_queue_length(const struct stack_queue *queue)
{
	return (int64_t)(queue->added - queue->taken);
}

/* A full queue drops its oldest stack. */
void stack_queue_add(struct stack_queue *queue, const struct raw_stack *stack);
/* The oldest stack, no longer held; or NULL. Accepts NULL. */
const struct raw_stack *stack_queue_take(struct stack_queue *queue);
/* Drops all but the newest stacks. */
void stack_queue_trim(struct stack_queue *queue, uint64_t keep);
