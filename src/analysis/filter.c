#include "analysis/filter.h"

#include "analysis/recordings.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/map.h"

struct narrower {
	struct sink sink;
	struct sink *inner;
	struct view view;
	struct recordings recordings;
	struct map placements; /* by the address of the run */
	struct window kept;
};

static struct narrower *as_narrower(struct sink *sink)
{
	return CONTAINER_OF(sink, struct narrower, sink);
}

static bool narrower_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct narrower *narrower = as_narrower(sink);
	struct placement *placement = xcalloc(1, sizeof *placement);
	*placement = recordings_begin_run(&narrower->recordings, run);
	map_put(&narrower->placements, (uintptr_t)run, placement);
	return sink_begin(narrower->inner, run, error);
}

static bool has_activity(const struct view *view, const struct run *run,
			 const struct activity *activity)
{
	return view_has_state(view, activity->state) &&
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

static bool narrower_window(struct sink *sink, const struct run *run, const struct window *window,
			    struct error *error)
{
	struct narrower *narrower = as_narrower(sink);
	const struct placement *placement = map_get(&narrower->placements, (uintptr_t)run);
	struct view view = view_shifted(&narrower->view, placement->offset_usec);
	struct window *kept = &narrower->kept;
	window_clear(kept);
	if (window_is_timed(window))
		keep_timed_samples(kept, &view, run, window);
	else
		keep_entries(kept, &view, run, window);
	array_for_each (growth, &window->growth)
		if (view_has_time(&view, growth->ts_usec) &&
		    view_has_thread(&view, run_thread(run, growth->thread)))
			array_push(&kept->growth, *growth);

	struct window narrowed = *window;
	narrowed.entries = kept->entries;
	narrowed.raw = kept->raw;
	narrowed.growth = kept->growth;
	return sink_window(narrower->inner, run, &narrowed, error);
}

static bool narrower_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			    struct error *error)
{
	return sink_notice(as_narrower(sink)->inner, run, notice, error);
}

static bool narrower_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct narrower *narrower = as_narrower(sink);
	AUTO_FREE struct placement *placement = map_remove(&narrower->placements, (uintptr_t)run);
	recordings_end_run(&narrower->recordings, run, *placement);
	return sink_end(narrower->inner, run, error);
}

static bool narrower_finish(struct sink *sink, struct error *error)
{
	return sink_finish(as_narrower(sink)->inner, error);
}

static void narrower_destroy(struct sink *sink)
{
	struct narrower *narrower = as_narrower(sink);
	sink_destroy(narrower->inner);
	recordings_deinit(&narrower->recordings);
	map_for_each (slot, &narrower->placements)
		free(slot->value);
	map_deinit(&narrower->placements);
	window_deinit(&narrower->kept);
	free(narrower);
}

struct sink *sink_narrowed(struct sink *inner, const struct view *view)
{
	static const struct sink_ops ops = {narrower_begin, narrower_window, narrower_notice,
					    narrower_end,   narrower_finish, narrower_destroy};
	if (!view_filters(view))
		return inner;
	struct narrower *narrower = xcalloc(1, sizeof *narrower);
	*narrower = (struct narrower){.sink = {&ops}, .inner = inner, .view = *view};
	return &narrower->sink;
}
