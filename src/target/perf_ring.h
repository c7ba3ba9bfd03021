/* Has the kernel sample one thread as it runs, with its user registers and stack. No stop. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "target/registers.h"

#include <sys/types.h>

/* A record's size must fit in 16 bits. */
enum { PERF_MOST_STACK_BYTES = 63 * 1024 };

struct perf_sample {
	pid_t tid;
	int64_t time_nsec;	    /* by the monotonic clock */
	struct registers registers; /* none are known for a thread without user state */
	const void *stack;	    /* from the stack pointer up; it holds until the next call */
	size_t stack_size;
};

struct perf_ring {
	void *map;
	size_t map_size;
	uint64_t tail;
	uint64_t lost;
	bool sees_kernel; /* if not, time in system calls yields no samples */
	ARRAY(char) unwrapped;
};

/* Whether this user may have such events at all. The error names the setting. */
bool perf_ring_allowed(struct error *error);

/* Samples every `period_nsec` of the thread's CPU time. Returns false with errno set. */
bool perf_ring_init(struct perf_ring *ring, pid_t tid, int64_t period_nsec, uint32_t stack_bytes);
void perf_ring_deinit(struct perf_ring *ring);

/* Returns false when there are no more for now. */
bool perf_ring_next(struct perf_ring *ring, struct perf_sample *sample);
/* How many records the kernel has dropped since the previous call. */
uint64_t perf_ring_take_lost(struct perf_ring *ring);
