/* Reads streams for the command line: the baseline of --diff, and the inputs of report. */
#pragma once

#include "cli/output_options.h"

/* Prints any warnings, and finishes the sink. */
bool read_into(struct sink *sink, const path_list *paths, struct error *error);

/* Whether one of the paths, of which "-" is standard input, is that regular file. */
bool includes_file(const path_list *paths, const char *wanted);

/* Sets the options' baseline, if they name one. */
bool read_baseline(struct output_options *options, struct error *error);
