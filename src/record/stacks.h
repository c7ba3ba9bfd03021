/* Turns a thread's registers and memory into a trace: native, Python or mixed. */
#pragma once

#include "record/sampler.h"

/*
 * The trace of a stack that was copied elsewhere, or of a thread that is known to hold still
 * (input.held), in which case Python frames are read too. `input.memory` is filled in here.
 * Returns 0 if the process turned out to run a new program, or if the Python stack was torn.
 */
trace_id stacks_from_input(struct sampler *sampler, struct thread *thread, struct walk_input input);
