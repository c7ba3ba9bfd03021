/* Who holds the GIL. From 3.12, each interpreter may have one of its own. */
#pragma once

#include "runtime/python/detect.h"
#include "runtime/python/snapshot.h"

/* All zeros at first. */
struct gil_reader {
	ARRAY(pid_t) holders; /* tids in the target's own pid namespace */
	bool disabled;	      /* the interpreter runs without one */
	bool undecided;	      /* a free-threaded build that has not enabled it permanently */

	struct snapshot snapshot;
	prefetch_list prefetch;
};

void gil_reader_deinit(struct gil_reader *reader);

/* Usually one system call. */
void gil_reader_update(struct gil_reader *reader, const struct python_runtime *runtime,
		       const struct memory *memory);
