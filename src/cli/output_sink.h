/* The sink that writes runs to an output in the chosen format, and prints any caveats. */
#pragma once

#include "cli/output_options.h"

enum output_sink_flags {
	SINK_LIVE = 1 << 0,	     /* the runs are live, and their notices have been said */
	SINK_PUBLISH_EARLY = 1 << 1, /* a stream takes its name when it begins, not when it ends */
	SINK_NEW_NAME = 1 << 2,	     /* never replace a file */
};

/*
 * Fails at once if the output cannot be written, and leaves an existing file alone until there is
 * something to put in its place. On a closed pipe, the sink fails with `number` EPIPE.
 */
struct sink *output_sink_open(const struct output_options *options, unsigned flags,
			      struct error *error);
