/* Writes each run separately: to a file of its own, or one after another to standard output. */
#pragma once

#include "cli/output_sink.h"

/* The path is a pattern for strftime, which is given the local time of the run's start. */
struct sink *rotation_open(const struct output_options *options, struct error *error);
