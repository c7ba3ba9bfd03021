/* Python's names for threads: sys.modules["threading"]._active[ident]._name. */
#pragma once

#include "runtime/python/states.h"

/* What the threads of a process share. All zeros at first. */
struct thread_names {
	uint64_t modules;
	uint64_t module_count; /* when `threading` was last found missing */
	uint64_t active;       /* finding it takes a read for each module */
	uint64_t string_type;
};

/* The way to one thread's name, so that asking again is cheap. All zeros at first. */
struct name_trail {
	uint64_t object;
	uint64_t slot;
	unsigned uses;
};

/* Follows a trail that is already known. Both return a new string, or NULL. */
char *thread_names_read(struct thread_names *names, struct python_memory target,
			struct name_trail *trail);
/* Finds the trail first, at a cost that grows with the number of threads. */
char *thread_names_find(struct thread_names *names, struct python_memory target,
			struct name_trail *trail, const struct thread_state *state);
