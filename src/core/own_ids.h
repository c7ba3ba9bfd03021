/* The ids that a process has for its own threads, which are those in its locks and runtimes. */
#pragma once

#include "core/notes.h"
#include "core/segments.h"

/*
 * The kernel writes those ids, but a debugger writes the ones of its own pid namespace. Replaces
 * them, if the C library's record of every thread can be found.
 */
void adopt_own_ids(struct core_notes *notes, const segment_list *segments);
