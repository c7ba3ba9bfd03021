#include "analysis/filter.h"

#include "analysis/recordings.h"
#include "analysis/task_selection.h"
#include "analysis/view_copier.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/map.h"

struct filtered_run {
	struct placement placement;
	struct view_copier copier;
	/* If the view changes stacks: the run, with its own catalog and tables of string ids. */
	struct run viewed;
};

struct filter_sink {
	struct sink sink;
	struct sink *inner;
	struct view view;
	struct recordings recordings;
	struct map runs; /* by the address of the run */
	struct window kept;
};

static struct filter_sink *as_filter(struct sink *sink)
{
	return CONTAINER_OF(sink, struct filter_sink, sink);
}

static void copy_new_definitions(struct filtered_run *state, const struct run *run)
{
	struct run *viewed = &state->viewed;
	for (uint32_t row = table_count(&viewed->late_names) + 1;
	     row <= table_count(&run->late_names); row++)
		run_add_late_name(
			viewed, *(const struct jit_address *)table_key(&run->late_names, row),
			view_copy_string(&state->copier,
					 *(string_id *)table_value(&run->late_names, row)));
	for (uint32_t row = table_count(&viewed->file_digests) + 1;
	     row <= table_count(&run->file_digests); row++)
		run_add_file_digest(
			viewed,
			view_copy_string(&state->copier,
					 *(const string_id *)table_key(&run->file_digests, row)),
			*(struct file_digest *)table_value(&run->file_digests, row));
}

/* The run as the inner sink is to see it now. */
static const struct run *viewed_run(struct filter_sink *filter, const struct run *run)
{
	if (!view_changes_stacks(&filter->view))
		return run;
	struct filtered_run *state = map_get(&filter->runs, (uintptr_t)run);
	struct run own = state->viewed;
	state->viewed = *run;
	state->viewed.catalog = own.catalog;
	state->viewed.late_names = own.late_names;
	state->viewed.file_digests = own.file_digests;
	copy_new_definitions(state, run);
	return &state->viewed;
}

static void filtered_run_destroy(struct filtered_run *state)
{
	view_copier_deinit(&state->copier);
	catalog_deinit(&state->viewed.catalog);
	table_deinit(&state->viewed.late_names);
	table_deinit(&state->viewed.file_digests);
	free(state);
}

static bool filter_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct filter_sink *filter = as_filter(sink);
	struct filtered_run *state = xcalloc(1, sizeof *state);
	state->placement = recordings_begin_run(&filter->recordings, run);
	state->copier = (struct view_copier){&filter->view, run, &state->viewed.catalog,
					     .detail = COPY_STREAMED};
	run_init(&state->viewed);
	map_put(&filter->runs, (uintptr_t)run, state);
	return sink_begin(filter->inner, viewed_run(filter, run), error);
}

static stack_id viewed_stack(struct view_copier *copier, thread_id thread, stack_id stack)
{
	return view_changes_stacks(copier->view) ? view_copy_stack(copier, thread, stack) : stack;
}

static string_id viewed_string(struct view_copier *copier, string_id string)
{
	return view_changes_stacks(copier->view) ? view_copy_string(copier, string) : string;
}

static void copy_activity(struct view_copier *copier, struct activity *activity)
{
	activity->stack = viewed_stack(copier, activity->thread, activity->stack);
	activity->syscall = viewed_string(copier, activity->syscall);
	activity->waits_on = viewed_string(copier, activity->waits_on);
}

/* Whether the view has it. If so, its ids become those of the viewed run. */
static bool view_activity(struct view_copier *copier, struct activity *activity)
{
	if (!view_has_phase(copier->view, activity) ||
	    !view_copier_has_thread(copier, activity->thread) ||
	    !view_copier_has_stack(copier, activity->stack))
		return false;
	copy_activity(copier, activity);
	return true;
}

/* The same, where the thread only stands for its process. */
static bool view_process_activity(struct view_copier *copier, struct activity *activity)
{
	if (!view_has_phase(copier->view, activity) ||
	    !view_copier_has_process(copier, activity->thread) ||
	    !view_copier_has_stack(copier, activity->stack))
		return false;
	copy_activity(copier, activity);
	return true;
}

static void count_entry(entry_list *entries, struct interner *activities, struct activity activity,
			uint64_t count)
{
	size_t number = interner_add(activities, &activity, sizeof activity);
	if (number > entries->count)
		array_push(entries, (struct window_entry){activity, 0});
	entries->items[number - 1].count += count;
}

static void keep_timed_samples(struct window *kept, const struct view *view,
			       struct view_copier *copier, const struct window *window)
{
	AUTO(interner_deinit) struct interner activities = {0};
	array_for_each (whole, &window->raw) {
		struct timed_sample sample = *whole;
		if (!view_clip_sample(view, MAX(copier->run->interval_usec, 1), &sample) ||
		    !view_activity(copier, &sample.activity))
			continue;
		array_push(&kept->raw, sample);
		count_entry(&kept->entries, &activities, sample.activity, sample.count);
	}
}

static void keep_entries(struct window *kept, const struct view *view, struct view_copier *copier,
			 const struct window *window)
{
	bool rounded;
	if (!view_has_window(view, window, &rounded))
		return;
	AUTO(interner_deinit) struct interner activities = {0};
	array_for_each (entry, &window->entries) {
		struct activity activity = entry->activity;
		if (view_activity(copier, &activity))
			count_entry(&kept->entries, &activities, activity, entry->count);
	}
	array_for_each (whole, &window->raw) {
		struct timed_sample sample = *whole;
		if (view_activity(copier, &sample.activity))
			array_push(&kept->raw, sample);
	}
}

static bool view_charge(struct view_copier *copier, thread_id thread, stack_id *stack)
{
	if (!view_copier_has_thread(copier, thread) || !view_copier_has_stack(copier, *stack))
		return false;
	*stack = viewed_stack(copier, thread, *stack);
	return true;
}

/* With `keeps_start`, releases stay whose touches are in runs that may be read with this later. */
static void keep_memory(struct window *kept, const struct view *view, struct view_copier *copier,
			const struct window *window, bool keeps_start)
{
	array_for_each (whole, &window->growth) {
		struct memory_growth growth = *whole;
		if (view_has_time(view, growth.ts_usec) &&
		    view_charge(copier, growth.thread, &growth.stack))
			array_push(&kept->growth, growth);
	}
	array_for_each (whole, &window->pages) {
		struct page_change change = *whole;
		bool is_in_range = view_has_page_change(view, &change) ||
				   (keeps_start && change.ts_usec < view->to_usec);
		if (is_in_range && view_charge(copier, change.thread, &change.stack))
			array_push(&kept->pages, change);
	}
	array_for_each (whole, &window->heap) {
		struct heap_event event = *whole;
		if (!event.is_free) {
			event.stack = viewed_stack(copier, event.thread, event.stack);
			event.allocator = viewed_string(copier, event.allocator);
		}
		array_push(&kept->heap, event);
	}
}

/* The waiter decides. The holder is kept wherever it is. */
static void keep_holders(struct window *kept, struct view_copier *copier,
			 const struct window *window)
{
	AUTO(interner_deinit) struct interner holdings = {0};
	array_for_each (entry, &window->holders) {
		struct holding holding = entry->holding;
		if (!view_process_activity(copier, &holding.waiter))
			continue;
		copy_activity(copier, &holding.holder);
		holding.through = viewed_string(copier, holding.through);
		size_t number = interner_add(&holdings, &holding, sizeof holding);
		if (number > kept->holders.count)
			array_push(&kept->holders, (struct holder_entry){holding, 0});
		kept->holders.items[number - 1].count += entry->count;
	}
}

static void keep_tasks(struct window *kept, struct view_copier *copier, const struct window *window)
{
	AUTO(interner_deinit) struct interner activities = {0};
	array_for_each (entry, &window->tasks) {
		struct activity activity = entry->activity;
		if (view_process_activity(copier, &activity))
			count_entry(&kept->tasks, &activities, activity, entry->count);
	}
}

static void keep_task_list(struct window *kept, struct view_copier *copier,
			   const struct window *window)
{
	AUTO_FREE bool *selected = select_listed_tasks(copier, window);
	for (size_t i = 0; i < window->task_list.count; i++) {
		if (!selected[i])
			continue;
		struct listed_task task = window->task_list.items[i];
		copy_activity(copier, &task.activity);
		task.kind = viewed_string(copier, task.kind);
		task.name = viewed_string(copier, task.name);
		if (task.creator)
			task.creator = viewed_stack(copier, task.activity.thread, task.creator);
		array_push(&kept->task_list, task);
	}
}

/* These have no times of their own. A task is in no thread, so a choice of threads has none. */
static void keep_untimed(struct window *kept, const struct view *view, struct view_copier *copier,
			 const struct window *window)
{
	bool rounded;
	if (view_has_range(view) && !view_has_window(view, window, &rounded))
		return;
	keep_holders(kept, copier, window);
	if (view->threads.count)
		return;
	keep_tasks(kept, copier, window);
	if (window->task_list.count)
		keep_task_list(kept, copier, window);
}

static void keep_loop_blocks(struct window *kept, const struct view *view,
			     struct view_copier *copier, const struct window *window)
{
	array_for_each (whole, &window->loop_blocks) {
		struct loop_block block = *whole;
		if (view_has_block(view, &block) && view_activity(copier, &block.activity))
			array_push(&kept->loop_blocks, block);
	}
}

/* All stay, since a cycle may lead through threads that the view leaves out. */
static void keep_locks(struct window *kept, struct view_copier *copier, const struct window *window)
{
	array_for_each (whole, &window->locks) {
		struct lock_wait wait = *whole;
		wait.name = viewed_string(copier, wait.name);
		array_push(&kept->locks, wait);
	}
}

static bool filter_window(struct sink *sink, const struct run *run, const struct window *window,
			  struct error *error)
{
	struct filter_sink *filter = as_filter(sink);
	struct filtered_run *state = map_get(&filter->runs, (uintptr_t)run);
	struct view view = view_shifted(&filter->view, state->placement.offset_usec);
	struct window *kept = &filter->kept;
	window_clear(kept);
	view_copier_find_processes(&state->copier);
	if (window_is_timed(window))
		keep_timed_samples(kept, &view, &state->copier, window);
	else
		keep_entries(kept, &view, &state->copier, window);
	keep_memory(kept, &view, &state->copier, window, filter->view.from_usec == 0);
	keep_untimed(kept, &view, &state->copier, window);
	keep_loop_blocks(kept, &view, &state->copier, window);
	keep_locks(kept, &state->copier, window);

	struct window filtered = *kept;
	filtered.start_usec = window->start_usec;
	filtered.end_usec = window->end_usec;
	filtered.levels = window->levels;
	filtered.gil_holders = window->gil_holders;
	return sink_window(filter->inner, viewed_run(filter, run), &filtered, error);
}

static bool filter_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			  struct error *error)
{
	struct filter_sink *filter = as_filter(sink);
	return sink_notice(filter->inner, viewed_run(filter, run), notice, error);
}

static bool filter_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct filter_sink *filter = as_filter(sink);
	bool taken = sink_end(filter->inner, viewed_run(filter, run), error);
	struct filtered_run *state = map_remove(&filter->runs, (uintptr_t)run);
	recordings_end_run(&filter->recordings, run, state->placement);
	filtered_run_destroy(state);
	return taken;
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
	map_for_each (slot, &filter->runs)
		filtered_run_destroy(slot->value);
	map_deinit(&filter->runs);
	window_deinit(&filter->kept);
	free(filter);
}

struct sink *sink_filtered(struct sink *inner, const struct view *view)
{
	static const struct sink_ops ops = {filter_begin, filter_window, filter_notice,
					    filter_end,	  filter_finish, filter_destroy};
	if (!view_filters(view) && !view_changes_stacks(view))
		return inner;
	struct filter_sink *filter = xcalloc(1, sizeof *filter);
	*filter = (struct filter_sink){.sink = {&ops}, .inner = inner, .view = *view};
	return &filter->sink;
}
