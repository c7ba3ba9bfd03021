#include "record/account/stack_queue.h"

void stack_queue_add(struct stack_queue *queue, const struct raw_stack *stack)
{
	stack_queue_trim(queue, STACK_QUEUE_SIZE - 1);
	queue->stacks[queue->added++ % STACK_QUEUE_SIZE] = raw_stack_hold(stack);
}

const struct raw_stack *stack_queue_take(struct stack_queue *queue)
{
	if (stack_queue_is_empty(queue))
		return NULL;
	const struct raw_stack *stack = queue->stacks[queue->taken++ % STACK_QUEUE_SIZE];
	raw_stack_release(stack);
	return stack;
}

void stack_queue_trim(struct stack_queue *queue, uint64_t keep)
{
	while (queue->added - queue->taken > keep)
		stack_queue_take(queue);
}
