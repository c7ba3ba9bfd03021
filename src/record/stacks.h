/* Turns a thread's registers and memory into a trace: native, Python or mixed. */
#pragma once

#include "record/sampler.h"
#include "runtime/runtime_set.h"

/* What is taken from a thread while it holds still. One reading is in use at a time. */
struct reading {
	struct registers registers;
	struct stack_copy copy;
	struct runtime_copy python;
	bool walked; /* sampler->walk is this reading's */
};

/* Does the least that needs the thread to hold still. Call program_prepare first. */
void stacks_copy(struct sampler *sampler, struct thread *thread, const struct registers *registers,
		 struct reading *reading);
/*
 * Does the rest. Returns 0 if the reading is void: torn, overtaken by an exec, or too short, in
 * which case `thread->held_walks` is set and another reading will succeed.
 */
trace_id stacks_resolve(struct sampler *sampler, struct thread *thread, struct reading *reading);

/*
 * The trace of a stack that was copied elsewhere, or of a thread that is known to hold still
 * (input.held), in which case Python frames are read too. `input.memory` is filled in here.
 * A copy is walked with the mappings last seen, since its process may have moved on.
 * `skip_leaf_image` drops the leading frames that lie in the leaf's image. Returns 0 if the
 * program is not known, or if the Python stack was torn.
 */
trace_id stacks_from_input(struct sampler *sampler, struct thread *thread, struct walk_input input,
			   bool skip_leaf_image);

/* Reads a running thread's Python frames. Returns false if it has none; a torn stack gives 0. */
bool stacks_read_python(struct sampler *sampler, struct thread *thread, trace_id *trace);
