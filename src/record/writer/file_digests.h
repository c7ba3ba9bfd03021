/* Gives a run the digest of each of the user's source files that its stacks have lines in. */
#pragma once

#include "model/run.h"

/* All zeros is the state at the start of a run. */
struct digested_files {
	ARRAY(bool) stacks; /* by id: whether it was looked at */
	ARRAY(bool) frames;
	struct interner paths; /* string ids */
};

void digested_files_deinit(struct digested_files *seen);

/* The files are looked for as the thread's process sees them. */
void digest_files_of_stack(struct digested_files *seen, struct run *run, thread_id thread,
			   stack_id id);
