/* Who waits for whose lock in a core, where all locks are as of one moment. */
#pragma once

#include "record/account/deadlocks.h"
#include "record/writer/buffer.h"
#include "runtime/waited_lock.h"

/* Set the first two members; the rest starts as zeros. */
struct core_locks {
	struct lock_context context;
	struct sample_buffer *buffer;

	ARRAY(struct raw_lock_wait) waits;
	wait_edge_list edges; /* one beside each wait */
};

void core_locks_deinit(struct core_locks *locks);

/* If the call waits for a lock, notes its holder and returns the stack with the lock's name. */
const struct raw_stack *core_locks_add(struct core_locks *locks, struct thread_key thread,
				       const struct blocked_call *call,
				       const struct raw_stack *stack);
/* After the last thread: puts the waits in the sample buffer, with their deadlocks marked. */
void core_locks_finish(struct core_locks *locks);
