/* A runtime's own locks, which the kernel sees only as futexes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A thread that stands still in a futex call. */
struct futex_wait {
	pid_t tid;
	uint64_t address;
	uint64_t sp;
};

struct runtime_lock {
	const char *kind;    /* a static string, such as "GIL" or "RLock" */
	uint64_t address;    /* the same for all its waiters */
	char name[64];	     /* of a variable that holds it, or "" */
	bool is_global;	     /* the runtime's one global lock, which its kind alone names */
	bool has_holder;     /* it records who holds it */
	bool never_gives_up; /* its waiters time out only to look again */
	uint64_t detail;     /* for the runtime */
};
