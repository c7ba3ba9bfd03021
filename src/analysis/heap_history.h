/*
 * What each site held over a view's range, in periods of equal length. Periods merge in pairs as
 * the recording goes on, so the size does not follow its length.
 */
#pragma once

#include "analysis/heap_amount.h"

enum { MOST_PERIODS = 64 };

/* It has no padding. */
struct period_key {
	thread_id thread;
	stack_id stack;
	uint32_t period;
};

struct weighted {
	double bytes;
	double variance;
};

/* Only sums, so those of sites and of periods can be added. */
struct period_sums {
	struct weighted change; /* allocations less frees */
	struct weighted moment; /* the same, each times its time since the start of the range */
	struct weighted kept;	/* allocated in the period, and live at the recording's end */
};

struct heap_history {
	const struct view *view;
	unsigned shift;	      /* a period is 2^shift microseconds */
	struct table periods; /* struct period_sums by struct period_key */
};

static inline void weighted_add(struct weighted *sum, struct weighted part, double factor)
{
	sum->bytes += part.bytes * factor;
	sum->variance += part.variance * factor;
}

void period_sums_add(struct period_sums *sum, const struct period_sums *part);

/* The view is on the recording's clock, as all times here are. It must outlive the history. */
void heap_history_init(struct heap_history *history, const struct view *view);
void heap_history_deinit(struct heap_history *history);

/* Lengthens the periods until they reach this time. */
void heap_history_reach(struct heap_history *history, int64_t usec);

/* What comes before the range counts at its start. */
void heap_history_hold(struct heap_history *history, struct heap_site site, int64_t from_usec,
		       int64_t to_usec, struct heap_amount amount);
void heap_history_keep(struct heap_history *history, struct heap_site site, int64_t born_usec,
		       struct heap_amount amount);
/* Adds a row of a history with the same view, under this thread and stack. */
void heap_history_add_row(struct heap_history *history, struct heap_site site,
			  const struct heap_history *other, uint32_t row);
