/* Finds the stacks whose live bytes keep rising. Threads and lines are not told apart. */
#pragma once

#include "analysis/heap_history.h"

/* Adds those of a recording that has ended to the profile's. */
void find_rises(struct profile *profile, struct heap_history *history, int64_t end_usec);
