/* Loads libdebuginfod. The static program has a version of its own, which says that it cannot. */
#pragma once

#include "base/error.h"

/* One of the library's functions, or NULL. */
void *debuginfod_function(const char *name, struct error *error);
