/*
 * Which task awaits which. A task's done callbacks lead to the task that it will wake, in every
 * version; the record that asyncio keeps from 3.14 does not say what the waiter does meanwhile.
 */
#pragma once

#include "runtime/python/futures.h"

/* Set `module`; the rest starts as zeros. */
struct awaiters {
	struct asyncio_module *module;
	struct map roles; /* by the address of a code object */
	struct frame_chain chain;
	int steps_left; /* of one question */
};

void awaiters_deinit(struct awaiters *awaiters);
/* Call it now and then, since code can be freed. */
void awaiters_forget_code(struct awaiters *awaiters);

/* The task that awaits this one, or that owns its task group; or 0. */
uint64_t awaiters_parent_of(struct awaiters *awaiters, const struct future *task);
/* Whether a task, suspended in this chain on this pending future, waits only for its children. */
bool awaiters_awaits_children(struct awaiters *awaiters, const struct future *task,
			      const struct future *waiter, const struct frame_chain *chain);
