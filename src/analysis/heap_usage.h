/*
 * Follows one run's heap events through a view's range, and keeps for each allocation site what
 * it allocated, what it holds, and what it held at the peak.
 */
#pragma once

#include "analysis/profile.h"
#include "base/map.h"

/* It has no padding. */
struct heap_site {
	thread_id thread;
	stack_id stack;
	string_id allocator;
};

enum holdings_column {
	HOLDINGS_ALLOCATED,
	HOLDINGS_LIVE,
	HOLDINGS_AT_PEAK,
	HOLDINGS_ABANDONED, /* unfreed when its process ended */
};

struct holdings {
	const struct view *view;
	struct timeline *timeline; /* gets each block, if not NULL */
	struct table sites;	   /* keyed by struct heap_site */
	struct map live;	   /* by the id of the allocation */
	uint64_t live_bytes;
	int64_t now_usec; /* of the latest event */
	uint64_t peaks;	  /* how often the high-water mark has risen */
	uint64_t peak_bytes;
	int64_t peak_usec;
};

/* The view is on the run's clock. Both pointers must outlive the holdings. */
void holdings_init(struct holdings *holdings, const struct view *view, struct timeline *timeline);
void holdings_deinit(struct holdings *holdings);

void holdings_add(struct holdings *holdings, const struct heap_event *event);
/* After the last event of a run that reaches into the range. */
void holdings_close(struct holdings *holdings);

/* For a row of `sites`. */
struct cost holdings_cost(const struct holdings *holdings, uint32_t row,
			  enum holdings_column column);
