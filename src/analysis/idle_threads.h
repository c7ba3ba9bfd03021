/* Finds the threads that did nothing but wait, in one place, for most of the recording. */
#pragma once

#include "analysis/profile.h"

/*
 * A new array with a flag for each thread id. None is set if all threads are such, as then the
 * waits are what there is to see.
 */
bool *find_idle_threads(const struct profile *profile);
