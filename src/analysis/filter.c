#include "analysis/filter.h"

#include "analysis/recordings.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/map.h"

struct filter_sink {
	struct sink sink;
	struct sink *inner;
	struct view view;
	struct recordings recordings;
	struct map placements; /* by the address of the run */
	struct window kept;
};

static struct filter_sink *as_filter(struct sink *sink)
{
	return CONTAINER_OF(sink, struct filter_sink, sink);
}

static bool filter_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct filter_sink *filter = as_filter(sink);
	struct placement *placement = xcalloc(1, sizeof *placement);
	*placement = recordings_begin_run(&filter->recordings, run);
	map_put(&filter->placements, (uintptr_t)run, placement);
	return sink_begin(filter->inner, run, error);
}

static bool has_activity(const struct view *view, const struct run *run,
			 const struct activity *activity)
{
	return view_has_phase(view, activity) &&
	       view_has_thread(view, run_thread(run, activity->thread));
}

static void keep_timed_samples(struct window *kept, const struct view *view, const struct run *run,
			       const struct window *window)
{
	AUTO(interner_deinit) struct interner activities = {0};
	array_for_each (whole, &window->raw) {
		struct timed_sample sample = *whole;
		if (!has_activity(view, run, &sample.activity) ||
		    !view_clip_sample(view, MAX(run->interval_usec, 1), &sample))
			continue;
		array_push(&kept->raw, sample);
		size_t count = interner_add(&activities, &sample.activity, sizeof sample.activity);
		if (count > kept->entries.count)
			array_push(&kept->entries, (struct window_entry){sample.activity, 0});
		kept->entries.items[count - 1].count += sample.count;
	}
}

static void keep_entries(struct window *kept, const struct view *view, const struct run *run,
			 const struct window *window)
{
	bool rounded;
	if (!view_has_window(view, window, &rounded))
		return;
	array_for_each (entry, &window->entries)
		if (has_activity(view, run, &entry->activity))
			array_push(&kept->entries, *entry);
	array_for_each (sample, &window->raw)
		if (has_activity(view, run, &sample->activity))
			array_push(&kept->raw, *sample);
}

static bool filter_window(struct sink *sink, const struct run *run, const struct window *window,
			  struct error *error)
{
	struct filter_sink *filter = as_filter(sink);
	const struct placement *placement = map_get(&filter->placements, (uintptr_t)run);
	struct view view = view_shifted(&filter->view, placement->offset_usec);
	struct window *kept = &filter->kept;
	window_clear(kept);
	if (window_is_timed(window))
		keep_timed_samples(kept, &view, run, window);
	else
		keep_entries(kept, &view, run, window);
	array_for_each (growth, &window->growth)
		if (view_has_time(&view, growth->ts_usec) &&
		    view_has_thread(&view, run_thread(run, growth->thread)))
			array_push(&kept->growth, *growth);

	struct window filtered = *window;
	filtered.entries = kept->entries;
	filtered.raw = kept->raw;
	filtered.growth = kept->growth;
	return sink_window(filter->inner, run, &filtered, error);
}

static bool filter_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			  struct error *error)
{
	return sink_notice(as_filter(sink)->inner, run, notice, error);
}

static bool filter_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct filter_sink *filter = as_filter(sink);
	AUTO_FREE struct placement *placement = map_remove(&filter->placements, (uintptr_t)run);
	recordings_end_run(&filter->recordings, run, *placement);
	return sink_end(filter->inner, run, error);
}

static bool filter_finish(struct sink *sink, struct error *error)
{
	return sink_finish(as_filter(sink)->inner, error);
}

static void filter_destroy(struct sink *sink)
{
	struct filter_sink *filter = as_filter(sink);
	sink_destroy(filter->inner);
	recordings_deinit(&filter->recordings);
	map_for_each (slot, &filter->placements)
		free(slot->value);
	map_deinit(&filter->placements);
	window_deinit(&filter->kept);
	free(filter);
}

struct sink *sink_filtered(struct sink *inner, const struct view *view)
{
	static const struct sink_ops ops = {filter_begin, filter_window, filter_notice,
					    filter_end,	  filter_finish, filter_destroy};
	if (!view_filters(view))
		return inner;
	struct filter_sink *filter = xcalloc(1, sizeof *filter);
	*filter = (struct filter_sink){.sink = {&ops}, .inner = inner, .view = *view};
	return &filter->sink;
}
