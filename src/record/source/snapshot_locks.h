/* For a dump: who holds the locks that threads wait for, the cycles among them, and the GIL. */
#pragma once

#include "record/source/sampler.h"

/*
 * Returns false, and adds nothing, if some waiters have to be polled again; their observations are
 * then no longer stable. The last attempt leaves those out.
 */
bool snapshot_add_lock_waits(struct sampler *sampler, bool is_last_attempt);
void snapshot_add_gil_holders(struct sampler *sampler, struct process *process);
