#include "analysis/heap_usage.h"

#include "base/alloc.h"
#include "base/cleanup.h"

/*
 * Copying every site at each new peak would take quadratic time while the heap grows. Instead a
 * site saves its live amount just before its first change after a peak.
 */
struct site_usage {
	struct heap_amount allocated;
	struct heap_amount live;
	struct heap_amount unfreed_at_exit;
	struct heap_amount saved;
	uint64_t saved_for_peak;
};

struct live_block {
	uint32_t row;
	struct heap_amount amount;
	size_t timeline_index;
};

void heap_usage_init(struct heap_usage *usage, const struct view *view, struct timeline *timeline)
{
	*usage = (struct heap_usage){view, timeline, .sites = TABLE_OF(struct site_usage)};
}

void heap_usage_deinit(struct heap_usage *usage)
{
	map_for_each (slot, &usage->live)
		free(slot->value);
	map_deinit(&usage->live);
	table_deinit(&usage->sites);
}

static struct heap_amount held_at_peak(const struct heap_usage *usage,
				       const struct site_usage *sums)
{
	return sums->saved_for_peak == usage->peaks ? sums->saved : sums->live;
}

static struct site_usage *site_to_change(struct heap_usage *usage, uint32_t row)
{
	struct site_usage *sums = table_value(&usage->sites, row);
	sums->saved = held_at_peak(usage, sums);
	sums->saved_for_peak = usage->peaks;
	return sums;
}

/* The heap's total at an instant is that after all the events of the instant. */
static void consider_peak(struct heap_usage *usage)
{
	if (usage->live_bytes <= usage->peak_bytes)
		return;
	usage->peaks++;
	usage->peak_bytes = usage->live_bytes;
	usage->peak_usec = MAX(usage->now_usec, usage->view->from_usec);
}

static size_t add_to_timeline(struct timeline *timeline, const struct heap_event *event)
{
	array_push(&timeline->heap, (struct heap_block){
					    .start_usec = event->ts_usec,
					    .end_usec = END_OF_TIME,
					    .thread = event->thread,
					    .stack = event->stack,
					    .allocator = event->allocator,
					    .carried = event->carried,
					    .size = event->size,
					    .bytes = event->bytes,
				    });
	return timeline->heap.count - 1;
}

static void allocate(struct heap_usage *usage, const struct heap_event *event)
{
	struct heap_site site = {event->thread, event->stack, event->allocator};
	struct live_block *block = xcalloc(1, sizeof *block);
	*block = (struct live_block){
		.row = table_add(&usage->sites, &site, sizeof site),
		.amount = heap_amount_of(event->size, event->bytes),
		.timeline_index = usage->timeline ? add_to_timeline(usage->timeline, event) : 0,
	};
	map_put(&usage->live, event->id, block);

	struct site_usage *sums = site_to_change(usage, block->row);
	heap_amount_add(&sums->live, block->amount);
	usage->live_bytes += event->bytes;
	if (!event->carried && view_has_time(usage->view, event->ts_usec))
		heap_amount_add(&sums->allocated, block->amount);
}

static void release(struct heap_usage *usage, const struct heap_event *event)
{
	AUTO_FREE struct live_block *block = map_remove(&usage->live, event->id);
	if (!block)
		return;
	struct site_usage *sums = site_to_change(usage, block->row);
	sums->live.bytes -= block->amount.bytes;
	sums->live.objects -= block->amount.objects;
	sums->live.variance -= block->amount.variance;
	usage->live_bytes -= block->amount.bytes;
	if (event->at_exit)
		heap_amount_add(&sums->unfreed_at_exit, block->amount);
	if (usage->timeline) {
		struct heap_block *kept = &usage->timeline->heap.items[block->timeline_index];
		kept->end_usec = event->ts_usec;
		kept->at_exit = event->at_exit;
	}
}

void heap_usage_add(struct heap_usage *usage, const struct heap_event *event)
{
	if (event->ts_usec >= usage->view->to_usec)
		return;
	if (event->ts_usec > MAX(usage->now_usec, usage->view->from_usec))
		consider_peak(usage);
	usage->now_usec = MAX(usage->now_usec, event->ts_usec);
	/* An allocation that reuses an id frees the block that had it. */
	release(usage, event);
	if (!event->is_free)
		allocate(usage, event);
}

void heap_usage_close(struct heap_usage *usage)
{
	consider_peak(usage);
}

struct cost heap_usage_cost(const struct heap_usage *usage, uint32_t row, enum heap_usage_kind kind)
{
	const struct site_usage *sums = table_value(&usage->sites, row);
	const struct heap_amount amounts[] = {
		[HEAP_ALLOCATED] = sums->allocated,
		[HEAP_LIVE] = sums->live,
		[HEAP_AT_PEAK] = held_at_peak(usage, sums),
		[HEAP_UNFREED_AT_EXIT] = sums->unfreed_at_exit,
	};
	return heap_amount_cost(amounts[kind]);
}
