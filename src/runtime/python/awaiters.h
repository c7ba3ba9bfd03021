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
	bool met_group; /* in the last step of its answer */
};

void awaiters_deinit(struct awaiters *awaiters);
/* Call it now and then, since code can be freed. */
void awaiters_forget_code(struct awaiters *awaiters);

/* The task that awaits this one, or that owns its task group; or 0. */
uint64_t awaiters_parent_of(struct awaiters *awaiters, const struct future *task);
/*
 * The frames of the parent that was just found, if they stay as they are while it waits for the
 * child. Those in the body of a task group do not, and give NULL.
 */
const struct frame_chain *awaiters_parent_chain(struct awaiters *awaiters,
						const struct future *parent);
/* Whether a task, suspended in this chain on this pending future, waits only for its children. */
bool awaiters_awaits_children(struct awaiters *awaiters, const struct future *task,
			      const struct future *waiter, const struct frame_chain *chain);
