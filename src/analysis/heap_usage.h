/*
 * Follows one run's heap events through a view's range, and keeps for each allocation site what
 * it allocated, what it holds, and what it held at the peak.
 */
#pragma once

#include "analysis/heap_amount.h"
#include "base/map.h"

enum heap_usage_kind {
	HEAP_ALLOCATED,
	HEAP_LIVE,
	HEAP_AT_PEAK,
	HEAP_UNFREED_AT_EXIT, /* unfreed when its process ended */
};

struct heap_usage {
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

/* The view is on the run's clock. Both pointers must outlive `usage`. */
void heap_usage_init(struct heap_usage *usage, const struct view *view, struct timeline *timeline);
void heap_usage_deinit(struct heap_usage *usage);

void heap_usage_add(struct heap_usage *usage, const struct heap_event *event);
/* After the last event of a run that reaches into the range. */
void heap_usage_close(struct heap_usage *usage);

/* For a row of `sites`. */
struct cost heap_usage_cost(const struct heap_usage *usage, uint32_t row,
			    enum heap_usage_kind kind);
