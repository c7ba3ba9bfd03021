/*
 * How much work the sampling thread may make for the writer. It is a leaky bucket of the writer's
 * time: work fills it, and it drains at a third of the clock's rate, so that a window is written
 * well before the next one is cut. All zeros allows everything.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The units of work. An item is a count, a timed sample or an event. */
enum { WORK_OF_A_FRAME = 1, WORK_OF_AN_ITEM = 32 };

struct allowance {
	double burst_nsec;
	double unit_nsec;
	double level_nsec;
	int64_t drained_at_nsec;
};

void allowance_init(struct allowance *allowance, int64_t window_nsec, int64_t now_nsec);
/* Lets time pass. `unit_nsec` is the writer's time for a unit of work, or 0 if not yet known. */
void allowance_advance(struct allowance *allowance, int64_t now_nsec, double unit_nsec);
void allowance_spend(struct allowance *allowance, uint64_t work);

/* It may be overdrawn, so that large pieces of work have the same chance as small ones. */
static inline bool allowance_is_spent(const struct allowance *allowance)
{
	return allowance->level_nsec > allowance->burst_nsec;
}

/* By what factor to take fewer samples. It is 1 until the allowance is spent, and then rises. */
double allowance_thinning(const struct allowance *allowance);
