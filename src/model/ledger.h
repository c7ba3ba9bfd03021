/*
 * Follows one run's heap events through a view's range, and keeps for each allocation site what
 * it allocated, what it holds, and what it held at the peak.
 */
#pragma once

#include "base/map.h"
#include "model/profile.h"

/* It has no padding. */
struct heap_site {
	thread_id thread;
	stack_id stack;
	string_id allocator;
};

enum ledger_column {
	LEDGER_ALLOCATED,
	LEDGER_LIVE,
	LEDGER_AT_PEAK,
	LEDGER_ABANDONED, /* unfreed when its process ended */
};

struct ledger {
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

/* The view is on the run's clock. Both pointers must outlive the ledger. */
void ledger_init(struct ledger *ledger, const struct view *view, struct timeline *timeline);
void ledger_deinit(struct ledger *ledger);

void ledger_add(struct ledger *ledger, const struct heap_event *event);
/* After the last event of a run that reaches into the range. */
void ledger_close(struct ledger *ledger);

/* For a row of `sites`. */
struct cost ledger_cost(const struct ledger *ledger, uint32_t row, enum ledger_column column);
