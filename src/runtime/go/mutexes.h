/* Which of Go's mutexes a goroutine waits for. They record no holder. */
#pragma once

#include "runtime/go/backtrace.h"
#include "runtime/go/program.h"

struct parked_goroutine {
	uint64_t address; /* of its g */
	const char *reason;
	const struct go_stack *stack;
	const go_site_list *sites;
};

/* A new string of the reason and the mutex, or NULL if it waits for none that can be found. */
char *go_name_mutex_wait(const struct go_program *program, const struct memory *memory,
			 const struct parked_goroutine *parked);
