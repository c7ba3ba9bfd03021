/* Charges the waits of a run that has ended to those who held what was waited on. */
#pragma once

#include "analysis/id_map.h"
#include "analysis/run_totals.h"

/* Adds to the profile's held_waits, and to the holders of its timeline. */
void merge_holders(struct id_map *ids, const struct run_totals *totals);
