#include "analysis/recorded_leaks.h"

#include "analysis/charge.h"
#include "analysis/rises.h"

void recorded_leaks_init(struct recorded_leaks *leaks, const struct view *view, unsigned keep)
{
	*leaks = (struct recorded_leaks){keep, .leaked = TABLE_OF(struct heap_amount)};
	carry_over_init(&leaks->carry);
	heap_history_init(&leaks->history, view);
}

void recorded_leaks_deinit(struct recorded_leaks *leaks)
{
	carry_over_deinit(&leaks->carry);
	array_deinit(&leaks->live);
	table_deinit(&leaks->leaked);
	heap_history_deinit(&leaks->history);
}

struct survivors *recorded_leaks_begin_run(struct recorded_leaks *leaks, const struct run *run,
					   int64_t offset_usec)
{
	enum metric metric = leaks->history.view->metric;
	bool finds_rises = (leaks->keep & KEEP_RISES) && metric_is_heap(metric);
	if (run->mode != MODE_HEAP ||
	    !(metric == METRIC_LEAKED || finds_rises || (leaks->keep & KEEP_LEAKS)))
		return NULL;
	return survivors_create(run, offset_usec, &leaks->carry,
				finds_rises ? leaks->history.view : NULL);
}

/* Whether the view has it. If so, its ids become the profile's. */
static bool map_survivor(struct id_map *ids, struct survivor *block)
{
	struct heap_event *event = &block->allocation;
	if (block->born_usec >= ids->profile->view.to_usec ||
	    !id_map_thread_and_stack(ids, &event->thread, &event->stack))
		return false;
	event->allocator = view_copy_string(&ids->copier, event->allocator);
	return true;
}

/* For a block that will never be freed. */
static void add_leak(struct profile *profile, struct recorded_leaks *leaks,
		     const struct survivor *block)
{
	struct heap_site site = survivor_site(block);
	struct heap_amount amount = survivor_amount(block);
	if (leaks->keep & KEEP_RISES)
		heap_history_keep(&leaks->history, site, block->born_usec, amount);
	if (!view_has_time(&profile->view, block->born_usec))
		return;
	heap_amount_add(table_at(&leaks->leaked, &site, sizeof site), amount);
	if (leaks->keep & KEEP_LEAKS)
		array_push(&profile->timeline.leaks,
			   (struct leaked_block){block->born_usec, site.thread, site.stack,
						 site.allocator, block->allocation.size,
						 amount.bytes});
}

static void merge_history(struct id_map *ids, const struct heap_history *of_run,
			  struct heap_history *history)
{
	for (uint32_t row = 1; row <= table_count(&of_run->periods); row++) {
		const struct period_key *key = table_key(&of_run->periods, row);
		struct heap_site site = {.thread = key->thread, .stack = key->stack};
		if (id_map_thread_and_stack(ids, &site.thread, &site.stack))
			heap_history_add_row(history, site, of_run, row);
	}
}

void merge_survivors(struct id_map *ids, struct survivors *survivors, struct recorded_leaks *leaks)
{
	leaks->end_usec = survivors->offset_usec + ids->run->ending.duration_usec;
	ids->profile->restated_out_of_order |= carry_over_guessed(&survivors->carry);
	AUTO_ARRAY survivor_list live = survivors_close(survivors);
	leaks->live.count = 0;
	array_for_each (block, &live) {
		carry_over_add(&leaks->carry,
			       block_looks_of(ids->run, &block->allocation, &survivors->digests),
			       block->born_usec);
		if (map_survivor(ids, block))
			array_push(&leaks->live, *block);
	}
	array_for_each (block, &survivors->unfreed_at_exit)
		if (map_survivor(ids, block))
			add_leak(ids->profile, leaks, block);
	merge_history(ids, &survivors->history, &leaks->history);
}

void charge_recorded_leaks(struct profile *profile, struct recorded_leaks *leaks)
{
	array_for_each (block, &leaks->live)
		add_leak(profile, leaks, block);
	for (uint32_t row = 1; row <= table_count(&leaks->leaked); row++) {
		const struct heap_site *site = table_key(&leaks->leaked, row);
		const struct heap_amount *amount = table_value(&leaks->leaked, row);
		add_charge(profile, METRIC_LEAKED,
			   &(struct charge){{.thread = site->thread, .stack = site->stack},
					    site->allocator,
					    heap_amount_cost(*amount)});
	}
	if (leaks->keep & KEEP_RISES)
		find_rises(profile, &leaks->history, leaks->end_usec);
}
