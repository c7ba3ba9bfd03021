#include "analysis/survivors.h"

#include "base/alloc.h"
#include "base/cleanup.h"

struct survivors *survivors_create(const struct run *run, int64_t offset_usec,
				   struct carry_over *carry, const struct view *history_view)
{
	struct survivors *survivors = xcalloc(1, sizeof *survivors);
	*survivors = (struct survivors){run, offset_usec, .carry = *carry};
	heap_history_init(&survivors->history, history_view);
	carry_over_init(carry);
	return survivors;
}

void survivors_destroy(struct survivors *survivors)
{
	if (!survivors)
		return;
	carry_over_deinit(&survivors->carry);
	array_deinit(&survivors->digests);
	map_for_each (slot, &survivors->live)
		free(slot->value);
	map_deinit(&survivors->live);
	array_deinit(&survivors->unfreed_at_exit);
	heap_history_deinit(&survivors->history);
	free(survivors);
}

static void note_held(struct survivors *survivors, const struct survivor *block, int64_t until_usec)
{
	if (survivors->history.view)
		heap_history_hold(&survivors->history, survivor_site(block),
				  survivors->offset_usec + block->allocation.ts_usec,
				  survivors->offset_usec + until_usec, survivor_amount(block));
}

static void release(struct survivors *survivors, const struct heap_event *event)
{
	AUTO_FREE struct survivor *block = map_remove(&survivors->live, event->id);
	if (!block)
		return;
	note_held(survivors, block, event->ts_usec);
	if (event->at_exit)
		array_push(&survivors->unfreed_at_exit, *block);
	else
		survivors->unmapped = *block;
}

/* A partial munmap is written as a free, and straight after it the parts that are left. */
static bool is_part_of(const struct heap_event *part, const struct heap_event *whole)
{
	return part->thread == whole->thread && part->stack == whole->stack &&
	       part->size <= whole->size;
}

static int64_t time_of_birth(struct survivors *survivors, const struct heap_event *event)
{
	if (event->carried && is_part_of(event, &survivors->unmapped.allocation))
		return survivors->unmapped.born_usec;
	survivors->unmapped = (struct survivor){0};
	if (!event->carried)
		return survivors->offset_usec + event->ts_usec;
	return carry_over_claim(&survivors->carry,
				block_looks_of(survivors->run, event, &survivors->digests));
}

void survivors_add(struct survivors *survivors, const struct heap_event *event)
{
	/* An allocation that reuses an id frees the block that had it. */
	release(survivors, event);
	if (event->is_free)
		return;
	struct survivor *block = xcalloc(1, sizeof *block);
	*block = (struct survivor){*event, time_of_birth(survivors, event)};
	map_put(&survivors->live, event->id, block);
}

static int by_id(const void *left, const void *right)
{
	const struct survivor *a = left, *b = right;
	return COMPARE(a->allocation.id, b->allocation.id);
}

survivor_list survivors_close(struct survivors *survivors)
{
	survivor_list live = {0};
	map_for_each (slot, &survivors->live)
		array_push(&live, *(struct survivor *)slot->value);
	array_sort(&live, by_id);
	array_for_each (block, &live)
		note_held(survivors, block, survivors->run->ending.duration_usec);
	return live;
}
