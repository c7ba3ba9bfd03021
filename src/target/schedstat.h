/* A thread's totals from the scheduler, as /proc/PID/schedstat gives them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It changes whenever the thread gets a CPU, but not steadily while the thread has one. */
struct schedstat {
	int64_t cpu_nsec;
	int64_t queued_nsec;
	int64_t timeslices; /* 0 if it has never run, or the kernel keeps no count */
};

static inline bool schedstat_proves_no_run(const struct schedstat *then,
					   const struct schedstat *now)
{
	return then->timeslices > 0 && then->timeslices == now->timeslices &&
	       then->cpu_nsec == now->cpu_nsec;
}
