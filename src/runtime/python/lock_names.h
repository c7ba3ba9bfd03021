/* What a waiter's frames say about a lock: its Condition, and a variable that names it. */
#pragma once

#include "base/map.h"
#include "runtime/lock.h"
#include "runtime/python/frame_chain.h"

/* All zeros is empty. */
struct lock_names {
	struct map by_address; /* of the lock */
};

void lock_names_deinit(struct lock_names *names);

/* The Condition whose wait() has made this plain lock for one wait, or 0. */
uint64_t lock_condition(struct python_memory target, const struct frame_chain *chain,
			uint64_t lock);

/* True if that Condition serves one wait too: for a Future, or for the start of a thread. */
bool lock_condition_is_transient(struct python_memory target, const struct frame_chain *chain);

/*
 * Sets the name to that of a global variable of the waiting code. It refers to the lock, or else to
 * an object of `threading` or `queue`, such as an Event, whose method waits for it.
 */
void lock_names_find(struct lock_names *names, struct python_memory target,
		     const struct frame_chain *chain, struct runtime_lock *lock);
