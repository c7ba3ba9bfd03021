/* What a Java thread waits for: a monitor, another thread, or what it has parked on. */
#pragma once

#include "runtime/hotspot/threads.h"

/* All zeros but `threads` at first. */
struct hotspot_locks {
	struct hotspot_threads *threads;
	struct map parked; /* from a JavaThread to where its blocker was when it was last seen */
};

void hotspot_locks_deinit(struct hotspot_locks *locks);

/* These are as the hooks of a runtime. */
bool hotspot_locks_identify(struct hotspot_locks *locks, pid_t tid, struct runtime_lock *lock);
pid_t hotspot_locks_holder(struct hotspot_locks *locks, const struct runtime_lock *lock);
