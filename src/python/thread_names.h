/* Python's names for threads: sys.modules["threading"]._active[ident]._name. */
#pragma once

#include "python/states.h"

/* Remembers the way to `_active`, which takes a read for each module. All zeros at first. */
struct thread_names {
	uint64_t modules;
	uint64_t module_count; /* when `threading` was last found missing */
	uint64_t active;
};

/* The state's `threading.Thread`, or 0. The cost grows with the number of threads. */
uint64_t thread_names_find_object(struct thread_names *names, struct python_memory target,
				  const struct thread_state *state);
/* That object's name as a new string, or NULL. */
char *thread_names_read(struct python_memory target, uint64_t thread);
