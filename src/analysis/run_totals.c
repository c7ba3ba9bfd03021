#include "analysis/run_totals.h"

#include "analysis/lasting_growth.h"
#include "analysis/loop_blocks.h"
#include "analysis/tally.h"
#include "base/alloc.h"

#include <string.h>

struct run_totals *run_totals_create(const struct run *run, struct placement placement,
				     const struct view *view, unsigned keep)
{
	struct run_totals *totals = xcalloc(1, sizeof *totals);
	*totals = (struct run_totals){
		.run = run,
		.placement = placement,
		.view = view_shifted(view, placement.offset_usec),
		.keep = keep,
		.interval_usec = MAX(run->interval_usec, 1),
		.samples = EMPTY_TALLY,
		.growth = EMPTY_TALLY,
		.holders = EMPTY_TALLY,
		.loop_blocks = TABLE_OF(struct block_totals),
		.timeline = {&run->catalog, .exact = true},
	};
	totals->start_usec = totals->view.from_usec;
	totals->end_usec = totals->view.to_usec;
	heap_usage_init(&totals->heap, &totals->view, keep & KEEP_HEAP ? &totals->timeline : NULL);
	return totals;
}

void run_totals_destroy(struct run_totals *totals)
{
	array_deinit(&totals->pending);
	table_deinit(&totals->samples);
	table_deinit(&totals->growth);
	table_deinit(&totals->holders);
	array_deinit(&totals->holdings);
	table_deinit(&totals->loop_blocks);
	heap_usage_deinit(&totals->heap);
	survivors_destroy(totals->survivors);
	timeline_deinit(&totals->timeline);
	free(totals);
}

static void flush_pending(struct run_totals *totals, const struct window_entry *pending)
{
	if (pending->count)
		tally_add(&totals->samples, &pending->activity, sizeof pending->activity,
			  pending->count);
}

static void count_samples(struct run_totals *totals, const struct activity *activity,
			  uint64_t count)
{
	if (activity->stack >= totals->pending.count)
		array_extend(&totals->pending, (size_t)activity->stack + 1);
	struct window_entry *pending = &totals->pending.items[activity->stack];
	if (memcmp(&pending->activity, activity, sizeof *activity) != 0) {
		flush_pending(totals, pending);
		*pending = (struct window_entry){*activity, 0};
	}
	pending->count += count;
}

void run_totals_close(struct run_totals *totals)
{
	array_for_each (pending, &totals->pending)
		flush_pending(totals, pending);
	array_deinit(&totals->pending);
}

static bool keeps_spans(const struct run_totals *totals)
{
	return totals->keep & (totals->timeline.exact ? KEEP_TIMED_SPANS : KEEP_WINDOW_SPANS);
}

static void add_timed_samples(struct run_totals *totals, const struct window *window)
{
	array_for_each (whole, &window->raw) {
		struct timed_sample sample = *whole;
		if (!view_clip_sample(&totals->view, totals->interval_usec, &sample))
			continue;
		count_samples(totals, &sample.activity, sample.count);
		int64_t usec = (int64_t)sample.count * totals->interval_usec;
		if (keeps_spans(totals))
			array_push(&totals->timeline.spans,
				   (struct activity_span){sample.ts_usec, sample.ts_usec + usec,
							  sample.activity, (uint64_t)usec,
							  sample.count, true});
	}
}

static void add_entries(struct run_totals *totals, const struct window *window,
			const entry_list *entries)
{
	if (!view_has_window(&totals->view, window, &totals->rounded))
		return;
	totals->start_usec = MIN(totals->start_usec, window->start_usec);
	totals->end_usec = MAX(totals->end_usec, window->end_usec);
	totals->timeline.exact = false;
	array_for_each (entry, entries) {
		if (!entry->count || !view_has_phase(&totals->view, &entry->activity))
			continue;
		count_samples(totals, &entry->activity, entry->count);
		uint64_t usec = entry->count * (uint64_t)totals->interval_usec;
		if (keeps_spans(totals))
			array_push(&totals->timeline.spans,
				   (struct activity_span){window->start_usec, window->end_usec,
							  entry->activity, usec, entry->count,
							  false});
	}
}

static void add_holders(struct run_totals *totals, const struct window *window)
{
	bool rounded;
	if (!view_has_window(&totals->view, window, &rounded))
		return;
	array_for_each (entry, &window->holders) {
		if (totals->keep & KEEP_HELD_WAITS)
			tally_add(&totals->holders, &entry->holding, sizeof entry->holding,
				  entry->count);
		if (totals->keep & KEEP_HOLDER_SPANS)
			array_push(&totals->holdings,
				   (struct window_holding){window->start_usec, window->end_usec,
							   *entry});
	}
}

static void add_loop_blocks(struct run_totals *totals, const struct window *window)
{
	array_for_each (block, &window->loop_blocks)
		if (view_has_block(&totals->view, block) &&
		    view_has_phase(&totals->view, &block->activity))
			block_totals_add(table_at(&totals->loop_blocks, &block->activity,
						  sizeof block->activity),
					 (struct block_totals){
						 1, (uint64_t)block->duration_usec,
						 block->duration_usec,
						 block->ts_usec + totals->placement.offset_usec});
}

static void add_growth(struct run_totals *totals, const struct window *window)
{
	bool is_kept = totals->keep & KEEP_RESIDENT;
	array_for_each (growth, &window->growth) {
		if (!view_has_time(&totals->view, growth->ts_usec))
			continue;
		if (is_kept)
			array_push(&totals->timeline.growth, *growth);
		if (totals->run->tracks_pages)
			continue;
		struct activity site = {.thread = growth->thread, .stack = growth->stack};
		tally_add(&totals->growth, &site, sizeof site, growth->bytes);
		if (is_kept)
			array_push(&totals->timeline.changes,
				   (struct resident_change){growth->ts_usec, growth->ts_usec,
							    growth->thread, growth->stack,
							    growth->bytes, .is_charged = true});
	}
}

static void add_page_changes(struct run_totals *totals, const struct window *window)
{
	resident_change_list *changes = &totals->timeline.changes;
	array_for_each (change, &window->pages)
		if (change->bytes > 0 && view_has_page_change(&totals->view, change))
			array_push(changes,
				   (struct resident_change){
					   change->ts_usec, change->ts_usec - change->age_usec,
					   change->thread, change->stack, change->bytes,
					   .released = change->released,
					   .estimated = change->estimated});
	array_for_each (level, &window->levels)
		if (!(level->anonymous_bytes || level->file_bytes || level->shared_bytes) &&
		    view_has_time(&totals->view, level->ts_usec))
			drop_shutdown(changes, totals->run, level->pid, level->ts_usec);
}

void run_totals_add(struct run_totals *totals, const struct window *window)
{
	if (totals->view.metric == METRIC_TASKS) {
		totals->lists_tasks |= window->task_list.count > 0;
		add_entries(totals, window, &window->tasks);
		return;
	}
	add_holders(totals, window);
	if (totals->keep & KEEP_LOOP_BLOCKS)
		add_loop_blocks(totals, window);

	bool times_matter = keeps_spans(totals) || view_has_range(&totals->view);
	if (times_matter && window_is_timed(window))
		add_timed_samples(totals, window);
	else if (window->entries.count)
		add_entries(totals, window, &window->entries);

	add_growth(totals, window);
	if (totals->run->tracks_pages &&
	    (totals->keep & KEEP_RESIDENT || totals->view.metric == METRIC_RSS))
		add_page_changes(totals, window);
	array_for_each (event, &window->heap) {
		heap_usage_add(&totals->heap, event);
		if (totals->survivors)
			survivors_add(totals->survivors, event);
	}
}
