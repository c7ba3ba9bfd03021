/*
 * Follows one run's heap events to its end, whatever the view's range, to learn which blocks
 * survive it and when they were allocated. Ids are the run's, and times the recording's.
 */
#pragma once

#include "analysis/carry_over.h"
#include "analysis/heap_history.h"
#include "base/map.h"

struct survivor {
	struct heap_event allocation; /* as this run has it, which may be as carried */
	int64_t born_usec;
};

typedef ARRAY(struct survivor) survivor_list;

struct survivors {
	const struct run *run;
	int64_t offset_usec;
	struct carry_over carry; /* from the run before */
	stack_digests digests;
	struct map live; /* struct survivor, by id */
	survivor_list unfreed_at_exit;
	/* The block that the last event freed, while the next ones may be what is left of it. */
	struct survivor unmapped;
	struct heap_history history; /* kept only if it has a view */
};

/* Takes over `carry`, and leaves it empty. The view may be NULL. */
struct survivors *survivors_create(const struct run *run, int64_t offset_usec,
				   struct carry_over *carry, const struct view *history_view);
/* Accepts NULL. */
void survivors_destroy(struct survivors *survivors);

void survivors_add(struct survivors *survivors, const struct heap_event *event);
/* Once the run has ended: completes the history, and lists what is live in the order of its ids. */
survivor_list survivors_close(struct survivors *survivors);

static inline struct heap_site survivor_site(const struct survivor *block)
{
	const struct heap_event *event = &block->allocation;
	return (struct heap_site){event->thread, event->stack, event->allocator};
}

static inline struct heap_amount survivor_amount(const struct survivor *block)
{
	return heap_amount_of(block->allocation.size, block->allocation.bytes);
}
