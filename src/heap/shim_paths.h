/* Where the two shims are. The static program has a version of its own, which carries them. */
#pragma once

#include "base/error.h"

#define PRELOADED_SHIM "sprof-heap.so"
#define ATTACHED_SHIM "sprof-heap-attached.so"

/* Each returns a new string. This one is for other processes to load, even after sprof's end. */
char *preloaded_shim_path(struct error *error);
char *attached_shim_path(struct error *error);
