/* Python's names for threads: sys.modules["threading"]._active[ident]._name. */
#pragma once

#include "python/states.h"

/* Remembers the way to `_active`, which takes a read for each module. All zeros at first. */
struct thread_names {
	uint64_t modules;
	uint64_t module_count; /* when `threading` was last found missing */
	uint64_t active;
};

/* A new string, or NULL. */
char *thread_names_find(struct thread_names *names, struct python_memory target,
			const struct thread_state *state);
