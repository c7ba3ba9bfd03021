#include "model/ledger.h"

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

void ledger_init(struct ledger *ledger, const struct view *view, struct timeline *timeline)
{
	*ledger = (struct ledger){view, timeline, .sites = TABLE_OF(struct account)};
}

void ledger_deinit(struct ledger *ledger)
{
	map_for_each (slot, &ledger->live)
		free(slot->value);
	map_deinit(&ledger->live);
	table_deinit(&ledger->sites);
}

static struct holding held_at_peak(const struct ledger *ledger, const struct account *account)
{
	return account->saved_for_peak == ledger->peaks ? account->saved : account->live;
}

static struct account *account_to_change(struct ledger *ledger, uint32_t row)
{
	struct account *account = table_value(&ledger->sites, row);
	account->saved = held_at_peak(ledger, account);
	account->saved_for_peak = ledger->peaks;
	return account;
}

/* The heap's total at an instant is that after all the events of the instant. */
static void consider_peak(struct ledger *ledger)
{
	if (ledger->live_bytes <= ledger->peak_bytes)
		return;
	ledger->peaks++;
	ledger->peak_bytes = ledger->live_bytes;
	ledger->peak_usec = MAX(ledger->now_usec, ledger->view->from_usec);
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

static void allocate(struct ledger *ledger, const struct heap_event *event)
{
	struct heap_site site = {event->thread, event->stack, event->allocator};
	struct live_block *block = xcalloc(1, sizeof *block);
	*block = (struct live_block){
		.row = table_add(&ledger->sites, &site, sizeof site),
		.holding = {event->bytes, (double)event->bytes / (double)MAX(event->size, 1)},
		.timeline_index = ledger->timeline ? add_to_timeline(ledger->timeline, event) : 0,
	};
	map_put(&ledger->live, event->id, block);

	struct account *account = account_to_change(ledger, block->row);
	add_holding(&account->live, block->holding);
	ledger->live_bytes += event->bytes;
	if (!event->carried && view_has_time(ledger->view, event->ts_usec))
		add_holding(&account->allocated, block->holding);
}

static void release(struct ledger *ledger, const struct heap_event *event)
{
	AUTO_FREE struct live_block *block = map_remove(&ledger->live, event->id);
	if (!block)
		return;
	struct account *account = account_to_change(ledger, block->row);
	account->live.bytes -= block->holding.bytes;
	account->live.objects -= block->holding.objects;
	ledger->live_bytes -= block->holding.bytes;
	if (event->at_exit)
		add_holding(&account->abandoned, block->holding);
	if (ledger->timeline) {
		struct heap_block *kept = &ledger->timeline->heap.items[block->timeline_index];
		kept->end_usec = event->ts_usec;
		kept->at_exit = event->at_exit;
	}
}

void ledger_add(struct ledger *ledger, const struct heap_event *event)
{
	if (event->ts_usec >= ledger->view->to_usec)
		return;
	if (event->ts_usec > MAX(ledger->now_usec, ledger->view->from_usec))
		consider_peak(ledger);
	ledger->now_usec = MAX(ledger->now_usec, event->ts_usec);
	/* An id that is used again ends the block that had it. */
	release(ledger, event);
	if (!event->is_free)
		allocate(ledger, event);
}

void ledger_close(struct ledger *ledger)
{
	consider_peak(ledger);
}

struct cost ledger_cost(const struct ledger *ledger, uint32_t row, enum ledger_column column)
{
	const struct account *account = table_value(&ledger->sites, row);
	const struct holding columns[] = {
		[LEDGER_ALLOCATED] = account->allocated,
		[LEDGER_LIVE] = account->live,
		[LEDGER_AT_PEAK] = held_at_peak(ledger, account),
		[LEDGER_ABANDONED] = account->abandoned,
	};
	struct holding holding = columns[column];
	if (!holding.bytes)
		return (struct cost){0};
	return (struct cost){holding.bytes, (uint64_t)llround(fmax(holding.objects, 1))};
}
