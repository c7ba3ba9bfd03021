/*
 * Wakes threads of other processes, through shared memory. A listener calls doorbell_listen,
 * checks its condition, and only then waits; ringing costs nothing while nobody listens.
 */
#pragma once

#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

struct doorbell {
	_Atomic uint32_t state; /* odd while someone listens; a ring moves it on */
};

static inline uint32_t doorbell_listen(struct doorbell *bell)
{
	return atomic_fetch_or(&bell->state, 1) | 1;
}

/* May return early. The deadline is on the monotonic clock. */
static inline void doorbell_wait(struct doorbell *bell, uint32_t state, int64_t deadline_nsec)
{
	struct timespec deadline = timespec_from_nsec(deadline_nsec);
	syscall(SYS_futex, &bell->state, FUTEX_WAIT_BITSET, state, &deadline, NULL,
		FUTEX_BITSET_MATCH_ANY);
}

static inline void doorbell_ring(struct doorbell *bell)
{
	uint32_t state = atomic_load(&bell->state);
	if (state & 1 && atomic_compare_exchange_strong(&bell->state, &state, state + 1))
		syscall(SYS_futex, &bell->state, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
