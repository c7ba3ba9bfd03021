/*
 * When ticks fall. Time is cut into slots of one interval, and each slot's tick comes at a random
 * moment within it, so that periodic work cannot keep out of sight.
 */
#pragma once

#include <stdint.h>

struct schedule {
	int64_t start_nsec;
	int64_t interval_nsec;
	int64_t end_nsec; /* INT64_MAX for none */

	int64_t next_slot;
	int64_t due_nsec; /* INT64_MAX once no tick is left before the end */
};

void schedule_init(struct schedule *schedule, int64_t start_nsec, int64_t interval_nsec,
		   int64_t end_nsec);

/* Leaves only the end. */
void schedule_cancel_ticks(struct schedule *schedule);

/* Passes over the ticks that fall before then, and returns how many they are. */
int64_t schedule_skip(struct schedule *schedule, int64_t until_nsec);
/* For a tick that is due: returns its slot, which is a later one if ticks were missed. */
int64_t schedule_take(struct schedule *schedule, int64_t now_nsec);
