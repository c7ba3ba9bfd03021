/* Merges the heaps of runs into a profile. */
#pragma once

#include "analysis/charge.h"
#include "analysis/id_map.h"
#include "analysis/run_totals.h"

/*
 * The heap of one recording. Live and peak amounts are not summed over its runs: the last run gives
 * the former, and the highest run the latter.
 */
struct recorded_heap {
	charge_list live;
	charge_list unfreed_at_exit; /* by processes that ended: live only at the very end */
	int64_t end_usec;
	charge_list peak;
	uint64_t peak_bytes;
	int64_t peak_usec;
	size_t first_block, block_count; /* the latest run's, in the timeline */
};

void recorded_heap_deinit(struct recorded_heap *heap);

/* Takes a run that has ended. */
void merge_heap(struct id_map *ids, struct run_totals *totals, struct recorded_heap *heap);
/* Once the recording has ended: adds what was live, and what was held at the peak. */
void charge_recorded_heap(struct profile *profile, const struct recorded_heap *heap);
