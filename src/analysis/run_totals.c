#include "analysis/run_totals.h"

#include "base/alloc.h"

#include <string.h>

struct tally *tally_create(const struct run *run, struct placement placement,
			   const struct view *view, unsigned keep)
{
	struct tally *tally = xcalloc(1, sizeof *tally);
	*tally = (struct tally){
		.placement = placement,
		.view = view_shifted(view, placement.offset_usec),
		.keep = keep,
		.interval_usec = MAX(run->interval_usec, 1),
		.samples = TABLE_OF(uint64_t),
		.growth = TABLE_OF(uint64_t),
		.timeline = {&run->catalog, .exact = true},
	};
	tally->start_usec = tally->view.from_usec;
	tally->end_usec = tally->view.to_usec;
	holdings_init(&tally->holdings, &tally->view, keep & KEEP_HEAP ? &tally->timeline : NULL);
	return tally;
}

void timeline_deinit(struct timeline *timeline)
{
	array_deinit(&timeline->spans);
	array_deinit(&timeline->levels);
	array_deinit(&timeline->growth);
	array_deinit(&timeline->heap);
}

void tally_destroy(struct tally *tally)
{
	array_deinit(&tally->recent);
	table_deinit(&tally->samples);
	table_deinit(&tally->growth);
	holdings_deinit(&tally->holdings);
	timeline_deinit(&tally->timeline);
	free(tally);
}

static void add_to(struct table *sums, const struct activity *activity, uint64_t amount)
{
	*(uint64_t *)table_at(sums, activity, sizeof *activity) += amount;
}

static void settle(struct tally *tally, const struct window_entry *recent)
{
	if (recent->count)
		add_to(&tally->samples, &recent->activity, recent->count);
}

static void count_samples(struct tally *tally, const struct activity *activity, uint64_t count)
{
	if (activity->stack >= tally->recent.count)
		array_extend(&tally->recent, (size_t)activity->stack + 1);
	struct window_entry *recent = &tally->recent.items[activity->stack];
	if (memcmp(&recent->activity, activity, sizeof *activity) != 0) {
		settle(tally, recent);
		*recent = (struct window_entry){*activity, 0};
	}
	recent->count += count;
}

void tally_close(struct tally *tally)
{
	array_for_each (recent, &tally->recent)
		settle(tally, recent);
	array_deinit(&tally->recent);
}

static bool keeps_spans(const struct tally *tally)
{
	return tally->keep & (tally->timeline.exact ? KEEP_TIMED_SPANS : KEEP_WINDOW_SPANS);
}

static void add_timed_samples(struct tally *tally, const struct window *window)
{
	array_for_each (whole, &window->raw) {
		struct timed_sample sample = *whole;
		if (!view_clip_sample(&tally->view, tally->interval_usec, &sample))
			continue;
		count_samples(tally, &sample.activity, sample.count);
		int64_t usec = (int64_t)sample.count * tally->interval_usec;
		if (keeps_spans(tally))
			array_push(&tally->timeline.spans,
				   (struct span){sample.ts_usec, sample.ts_usec + usec,
						 sample.activity, (uint64_t)usec, sample.count,
						 true});
	}
}

static void add_entries(struct tally *tally, const struct window *window)
{
	if (!view_has_window(&tally->view, window, &tally->rounded))
		return;
	tally->start_usec = MIN(tally->start_usec, window->start_usec);
	tally->end_usec = MAX(tally->end_usec, window->end_usec);
	tally->timeline.exact = false;
	array_for_each (entry, &window->entries) {
		if (!entry->count || !view_has_state(&tally->view, entry->activity.state))
			continue;
		count_samples(tally, &entry->activity, entry->count);
		uint64_t usec = entry->count * (uint64_t)tally->interval_usec;
		if (keeps_spans(tally))
			array_push(&tally->timeline.spans,
				   (struct span){window->start_usec, window->end_usec,
						 entry->activity, usec, entry->count, false});
	}
}

void tally_add(struct tally *tally, const struct window *window)
{
	bool times_matter = keeps_spans(tally) || view_has_range(&tally->view);
	if (times_matter && window_is_timed(window))
		add_timed_samples(tally, window);
	else if (window->entries.count)
		add_entries(tally, window);

	array_for_each (growth, &window->growth) {
		if (!view_has_time(&tally->view, growth->ts_usec))
			continue;
		add_to(&tally->growth,
		       &(struct activity){.thread = growth->thread, .stack = growth->stack},
		       growth->bytes);
		if (tally->keep & KEEP_RESIDENT)
			array_push(&tally->timeline.growth, *growth);
	}
	array_for_each (event, &window->heap)
		holdings_add(&tally->holdings, event);
}
