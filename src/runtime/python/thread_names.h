/* Python's names for threads: sys.modules["threading"]._active[ident]._name. */
#pragma once

#include "runtime/python/states.h"

/* What the threads of a process share. All zeros at first. */
struct thread_names {
	uint64_t modules;
	uint64_t module_count; /* when `threading` was last found missing */
	uint64_t active;       /* threading._active; finding it takes a read for each module */
	uint64_t string_type;
	uint64_t name_key; /* the string "_name" */
};

/* Where one thread's name is kept, so that reading it again is cheap. All zeros at first. */
struct name_location {
	uint64_t object;
	uint64_t slot;
	unsigned uses;
};

/* Reads from a location that is already known. Both return a new string, or NULL. */
char *thread_names_read(struct thread_names *names, struct python_memory target,
			struct name_location *location);
/* Finds the location first, at a cost that grows with the number of threads. */
char *thread_names_find(struct thread_names *names, struct python_memory target,
			struct name_location *location, const struct thread_state *state);
