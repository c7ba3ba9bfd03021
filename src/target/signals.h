/* What signals mean to a thread. The kernel drops an ignored one only if no tracer is attached. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Masks of signal_bit. */
struct signal_state {
	uint64_t pending; /* for the thread or its process, and not blocked */
	uint64_t ignored; /* by choice or by default, and not blocked */
	uint64_t caught;
};

static inline uint64_t signal_bit(int signal)
{
	return UINT64_C(1) << (signal - 1);
}

struct signal_state signal_state_read(pid_t tid);
