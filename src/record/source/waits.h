/* Names what each waiting thread waits on. Unless waits are wanted, these do nothing. */
#pragma once

#include "record/source/sampler.h"

struct waits_source;

struct waits_source *waits_source_of(const struct sampler *sampler);

/* The thread has been prepared, and is yet to be proven to have stayed in the call. */
void waits_read(struct waits_source *waits, struct thread *thread, const struct blocked_call *call);
/* The stack of that wait, with its `waits_on`. */
const struct raw_stack *waits_label(const struct waits_source *waits, const struct thread *thread,
				    const struct raw_stack *stack);
/* The thread has run. */
void waits_forget(struct waits_source *waits, struct thread *thread);

/*
 * For a dump: has the next poll read each lock again that may just have been free. Returns whether
 * there are any.
 */
bool waits_invalidate_doubtful_locks(struct waits_source *waits);
