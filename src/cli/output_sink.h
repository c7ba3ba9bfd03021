/* The sink that takes runs all the way to an output, and says what the user should know of it. */
#pragma once

#include "cli/output_options.h"

enum delivery_flags {
	DELIVER_RECORDING = 1 << 0, /* the runs are live, and their notices have been said */
	DELIVER_EARLY = 1 << 1,	    /* a stream takes its name when it begins, not when it ends */
	DELIVER_NEW_NAME = 1 << 2,  /* never replace a file */
};

/*
 * Fails at once if the output cannot be written, and leaves an existing file alone until there is
 * something to put in its place. On a closed pipe, the sink fails with `number` EPIPE.
 */
struct sink *delivery_open(const struct plan *plan, unsigned flags, struct error *error);
