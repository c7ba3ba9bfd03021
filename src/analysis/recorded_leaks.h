/* Merges what survives each run of a recording, and charges what survives the last as leaked. */
#pragma once

#include "analysis/id_map.h"
#include "analysis/survivors.h"

/* Its ids are the profile's. */
struct recorded_leaks {
	unsigned keep;
	struct carry_over carry; /* for the next run */
	survivor_list live;	 /* at the end of the latest run */
	struct table leaked;	 /* struct heap_amount by struct heap_site */
	struct heap_history history;
	int64_t end_usec;
};

/* `keep` is a set of enum keep. */
void recorded_leaks_init(struct recorded_leaks *leaks, const struct view *view, unsigned keep);
void recorded_leaks_deinit(struct recorded_leaks *leaks);

/* NULL if nothing in the profile needs them. */
struct survivors *recorded_leaks_begin_run(struct recorded_leaks *leaks, const struct run *run,
					   int64_t offset_usec);
/* Takes a run that has ended. */
void merge_survivors(struct id_map *ids, struct survivors *survivors, struct recorded_leaks *leaks);
/* Once the recording has ended: adds what was leaked, and the stacks that keep rising. */
void charge_recorded_leaks(struct profile *profile, struct recorded_leaks *leaks);
