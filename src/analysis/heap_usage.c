#include "analysis/heap_usage.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <math.h>

struct holding {
	uint64_t bytes;
	double objects;
};

/*
 * Copying every site at each new peak would take quadratic time while the heap grows. Instead a
 * site saves its holding just before the first change that follows a peak.
 */
struct account {
	struct holding allocated;
	struct holding live;
	struct holding abandoned;
	struct holding saved;
	uint64_t saved_for_peak;
};

struct live_block {
	uint32_t row;
	struct holding holding;
	size_t timeline_index;
};

void holdings_init(struct holdings *holdings, const struct view *view, struct timeline *timeline)
{
	*holdings = (struct holdings){view, timeline, .sites = TABLE_OF(struct account)};
}

void holdings_deinit(struct holdings *holdings)
{
	map_for_each (slot, &holdings->live)
		free(slot->value);
	map_deinit(&holdings->live);
	table_deinit(&holdings->sites);
}

static struct holding held_at_peak(const struct holdings *holdings, const struct account *account)
{
	return account->saved_for_peak == holdings->peaks ? account->saved : account->live;
}

static struct account *account_to_change(struct holdings *holdings, uint32_t row)
{
	struct account *account = table_value(&holdings->sites, row);
	account->saved = held_at_peak(holdings, account);
	account->saved_for_peak = holdings->peaks;
	return account;
}

/* The heap's total at an instant is that after all the events of the instant. */
static void consider_peak(struct holdings *holdings)
{
	if (holdings->live_bytes <= holdings->peak_bytes)
		return;
	holdings->peaks++;
	holdings->peak_bytes = holdings->live_bytes;
	holdings->peak_usec = MAX(holdings->now_usec, holdings->view->from_usec);
}

static void add_holding(struct holding *sum, struct holding holding)
{
	sum->bytes += holding.bytes;
	sum->objects += holding.objects;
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

static void allocate(struct holdings *holdings, const struct heap_event *event)
{
	struct heap_site site = {event->thread, event->stack, event->allocator};
	struct live_block *block = xcalloc(1, sizeof *block);
	*block = (struct live_block){
		.row = table_add(&holdings->sites, &site, sizeof site),
		.holding = {event->bytes, (double)event->bytes / (double)MAX(event->size, 1)},
		.timeline_index =
			holdings->timeline ? add_to_timeline(holdings->timeline, event) : 0,
	};
	map_put(&holdings->live, event->id, block);

	struct account *account = account_to_change(holdings, block->row);
	add_holding(&account->live, block->holding);
	holdings->live_bytes += event->bytes;
	if (!event->carried && view_has_time(holdings->view, event->ts_usec))
		add_holding(&account->allocated, block->holding);
}

static void release(struct holdings *holdings, const struct heap_event *event)
{
	AUTO_FREE struct live_block *block = map_remove(&holdings->live, event->id);
	if (!block)
		return;
	struct account *account = account_to_change(holdings, block->row);
	account->live.bytes -= block->holding.bytes;
	account->live.objects -= block->holding.objects;
	holdings->live_bytes -= block->holding.bytes;
	if (event->at_exit)
		add_holding(&account->abandoned, block->holding);
	if (holdings->timeline) {
		struct heap_block *kept = &holdings->timeline->heap.items[block->timeline_index];
		kept->end_usec = event->ts_usec;
		kept->at_exit = event->at_exit;
	}
}

void holdings_add(struct holdings *holdings, const struct heap_event *event)
{
	if (event->ts_usec >= holdings->view->to_usec)
		return;
	if (event->ts_usec > MAX(holdings->now_usec, holdings->view->from_usec))
		consider_peak(holdings);
	holdings->now_usec = MAX(holdings->now_usec, event->ts_usec);
	/* An id that is used again ends the block that had it. */
	release(holdings, event);
	if (!event->is_free)
		allocate(holdings, event);
}

void holdings_close(struct holdings *holdings)
{
	consider_peak(holdings);
}

struct cost holdings_cost(const struct holdings *holdings, uint32_t row,
			  enum holdings_column column)
{
	const struct account *account = table_value(&holdings->sites, row);
	const struct holding columns[] = {
		[HOLDINGS_ALLOCATED] = account->allocated,
		[HOLDINGS_LIVE] = account->live,
		[HOLDINGS_AT_PEAK] = held_at_peak(holdings, account),
		[HOLDINGS_ABANDONED] = account->abandoned,
	};
	struct holding holding = columns[column];
	if (!holding.bytes)
		return (struct cost){0};
	return (struct cost){holding.bytes, (uint64_t)llround(fmax(holding.objects, 1))};
}
