/*
 * Tells the growth of resident memory that stays from memory that is given back and touched again.
 * What a cause has held at one time and then given back, it may hold again without that counting.
 * export/html/page/lasting.js repeats that rule.
 */
#pragma once

#include "analysis/profile.h"

/* Before a process's end at that time: drops its changes since it began to shut down. */
void drop_shutdown(resident_change_list *changes, const struct run *run, int32_t pid,
		   int64_t end_usec);

/* After the timeline is finished: charges METRIC_RSS, and fills `profile->resident`. */
void charge_lasting_growth(struct profile *profile);
