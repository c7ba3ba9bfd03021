/*
 * An eventcount: a condition variable without a lock, for threads of several processes. A waiter
 * calls eventcount_prepare_wait, checks its condition, and only then waits. Notifying makes no
 * system call while there is no waiter.
 */
#pragma once

#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

struct eventcount {
	_Atomic uint32_t state; /* odd while there is a waiter; a notification increments it */
};

static inline uint32_t eventcount_prepare_wait(struct eventcount *event)
{
	return atomic_fetch_or(&event->state, 1) | 1;
}

/* May return early. The deadline is on the monotonic clock. */
static inline void eventcount_wait(struct eventcount *event, uint32_t state, int64_t deadline_nsec)
{
	struct timespec deadline = timespec_from_nsec(deadline_nsec);
	syscall(SYS_futex, &event->state, FUTEX_WAIT_BITSET, state, &deadline, NULL,
		FUTEX_BITSET_MATCH_ANY);
}

static inline void eventcount_notify(struct eventcount *event)
{
	uint32_t state = atomic_load(&event->state);
	if (state & 1 && atomic_compare_exchange_strong(&event->state, &state, state + 1))
		syscall(SYS_futex, &event->state, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
