/* Builds a profile's timeline from those of its runs. */
#pragma once

#include "analysis/id_map.h"
#include "analysis/recorded_heap.h"
#include "analysis/run_totals.h"

/*
 * Notes a process's new level. `last_levels` belongs with the timeline, and is a table of
 * struct memory_level.
 */
void timeline_add_level(struct timeline *timeline, struct table *last_levels,
			const struct run_totals *totals, const struct memory_level *level);
/* Moves the timeline of a run that has ended to the profile's clock and ids. */
void merge_timeline(struct id_map *ids, const struct run_totals *totals,
		    struct recorded_heap *heap);
