/* Names generated code whose line in the perf map is written after its frames, as at an exit. */
#pragma once

#include "base/map.h"
#include "image/perf_map.h"
#include "model/run.h"

/* For one run. All zeros is empty. */
struct late_names {
	struct map waiting; /* by the address of a perf map */
};

void late_names_deinit(struct late_names *names);

/* For code that the map does not list yet. */
void late_names_await(struct late_names *names, struct perf_map *map, struct jit_address code);
/* Adds to the run's late names. `refusals` is as for perf_map_update. */
void late_names_update(struct late_names *names, struct run *run, struct interner *refusals);
