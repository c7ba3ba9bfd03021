/* sprof dump --core. */
#pragma once

#include "cli/record_options.h"

/* Takes the sink, which is NULL if it could not be opened. Returns the exit status. */
int dump_core(const struct record_options *options, struct sink *sink);
