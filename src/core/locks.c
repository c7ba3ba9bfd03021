#include "core/locks.h"

#include "base/cleanup.h"

void core_locks_deinit(struct core_locks *locks)
{
	array_deinit(&locks->waits);
	array_deinit(&locks->edges);
}

const struct raw_stack *core_locks_add(struct core_locks *locks, struct thread_key thread,
				       const struct blocked_call *call,
				       const struct raw_stack *stack)
{
	struct waited_lock lock;
	if (!waited_lock_identify(&lock, &locks->context, thread.tid, call))
		return stack;
	AUTO_FREE char *name = waited_lock_name(&lock, &locks->context);
	stack = stack_table_waiting(&locks->buffer->stacks, stack, name);
	pid_t holder =
		waited_lock_has_holder(&lock) ? waited_lock_holder(&lock, &locks->context).tid : 0;
	/* The GIL's holder may wait on its condition, to hand it over. */
	if (holder <= 0 || (holder == thread.tid && lock.of_runtime.is_global))
		return stack;
	array_push(&locks->waits, (struct raw_lock_wait){.thread = thread,
							 .owner_tid = holder,
							 .address = waited_lock_address(&lock),
							 .stack = stack,
							 .timed = waited_lock_times_out(&lock)});
	array_push(&locks->edges, (struct wait_edge){.waiter = thread.tid, .holder = holder});
	return stack;
}

void core_locks_finish(struct core_locks *locks)
{
	mark_deadlocks(&locks->edges);
	for (size_t i = 0; i < locks->waits.count; i++) {
		locks->waits.items[i].deadlocked = locks->edges.items[i].is_deadlocked;
		sample_buffer_add_lock_wait(locks->buffer, locks->waits.items[i]);
	}
}
