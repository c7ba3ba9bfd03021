/* Who holds the GIL. From 3.12, each interpreter may have one of its own. */
#pragma once

#include "runtime/python/detect.h"
#include "runtime/python/objects.h"
#include "runtime/snapshot.h"

/* All zeros at first. */
struct gil_reader {
	ARRAY(pid_t) holders; /* tids in the target's own pid namespace */
	bool disabled;	      /* the interpreter runs without one */
	bool undecided;	      /* a free-threaded build that has not enabled it permanently */

	struct snapshot snapshot;
	prefetch_list prefetch;
};

void gil_reader_deinit(struct gil_reader *reader);

/* The address of the interpreter's GIL, or 0. */
uint64_t gil_of_interpreter(struct python_memory target, uint64_t runtime, uint64_t interpreter);
/* The address of the thread state that holds it, or 0. */
uint64_t gil_holder_state(struct python_memory target, uint64_t gil);
/* How often it has gone from one thread to another. */
uint64_t gil_switch_count(struct python_memory target, uint64_t gil);
/* The GIL in whose mutexes or condition variables the address lies, or 0. */
uint64_t gil_of_futex(struct python_memory target, uint64_t runtime, uint64_t futex);

/* Usually one system call. */
void gil_reader_update(struct gil_reader *reader, const struct python_runtime *runtime,
		       const struct memory *memory);
