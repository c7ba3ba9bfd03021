#include "top/panel.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/remarks.h"
#include "export/wait_names.h"

#include <string.h>

static void add_measure(struct panel *panel, enum measure measure)
{
	panel->measures[panel->measure_count++] = measure;
}

void panel_init(struct panel *panel, enum mode mode, const struct view *view)
{
	AUTO(word_list_deinit) word_list remarks = selection_remarks(view);
	*panel = (struct panel){
		.phases = view->phases,
		.filters_threads = view->threads.count || view->processes.count,
		.view_remarks = joined_with(&remarks, "; "),
		.group = view->group,
		.of_tasks = view->metric == METRIC_TASKS,
		.listing = view->split_threads && view->metric != METRIC_TASKS ? LISTING_THREADS
									       : LISTING_FUNCTIONS,
		.query = {.lines = view->lines, .filter = panel->filter},
		.shows_callers = true,
	};
	if (mode == MODE_HEAP) {
		add_measure(panel, MEASURE_LIVE);
		add_measure(panel, MEASURE_ALLOCATED);
	} else if (view->phases == ONLY_QUEUED || view->phases == ONLY_WAITING) {
		add_measure(panel, view->phases == ONLY_QUEUED ? MEASURE_QUEUED : MEASURE_WAITING);
	} else if (panel->of_tasks) {
		if (view->phases == ANY_PHASE)
			add_measure(panel, MEASURE_WAITING);
		add_measure(panel, MEASURE_RUNNING);
		if (view->phases != ONLY_CPU)
			add_measure(panel, MEASURE_QUEUED);
	} else {
		add_measure(panel, MEASURE_RUNNING);
		if (mode != MODE_CPU && view->phases == ANY_PHASE)
			add_measure(panel, MEASURE_WAITING);
	}
	panel->query.sort_column =
		(view->by_total ? total_column : self_column)(panel->measures[0]);
}

void panel_deinit(struct panel *panel)
{
	recent_summary_deinit(&panel->summary);
	array_deinit(&panel->rows);
	free(panel->selected_key);
	free(panel->view_remarks);
}

int panel_column_at(const struct panel *panel, int position)
{
	return self_column(panel->measures[position / COLUMNS_PER_MEASURE]) +
	       position % COLUMNS_PER_MEASURE;
}

int panel_sorted_position(const struct panel *panel)
{
	int position = panel->measure_count * COLUMNS_PER_MEASURE - 1;
	while (position > 0 && panel_column_at(panel, position) != panel->query.sort_column)
		position--;
	return position;
}

static bool shows_queued(const struct panel *panel)
{
	return panel->measures[panel->measure_count - 1] == MEASURE_QUEUED;
}

const char *panel_measure_title(const struct panel *panel, enum measure measure)
{
	static const char *const titles[MEASURE_COUNT] = {"Running", "Waiting", "Live",
							  "Allocated/s", "Queued"};
	if (panel->of_tasks)
		return measure == MEASURE_QUEUED ? "Ready" : titles[measure];
	bool is_part = panel->phases == ONLY_CPU || shows_queued(panel);
	return measure == MEASURE_RUNNING && is_part ? "On CPU" : titles[measure];
}

struct ready_time panel_ready_time(const struct panel *panel)
{
	const struct slice *slice = panel->summary.slice;
	return (struct ready_time){query_total(slice, &panel->query, MEASURE_RUNNING),
				   query_total(slice, &panel->query, MEASURE_QUEUED),
				   (uint64_t)slice->duration_usec};
}

/*
 * Queued time has columns only while it matters. They come last, so that no other moves, and stay
 * until it has halved, so that they do not flicker.
 */
static void show_or_hide_queued(struct panel *panel)
{
	if (panel->of_tasks ||
	    !samples_give_ready_time(panel->summary.slice->run.mode, panel->phases) ||
	    column_measure(panel->query.sort_column) == MEASURE_QUEUED)
		return;
	struct ready_time ready = panel_ready_time(panel);
	ready.elapsed_usec = RECENT_SPAN_USEC;
	if (shows_queued(panel)) {
		panel->measure_count--;
		ready.queued_usec *= 2;
	}
	if (queueing_matters(ready))
		add_measure(panel, MEASURE_QUEUED);
}

static char *key_of(const struct panel *panel, const struct top_row *row)
{
	const struct run *run = &panel->summary.slice->run;
	if (row->is_wait)
		return wait_label(&run->catalog, row->waits_on, row->syscall);
	if (row->thread) {
		const struct run_thread *thread = run_thread(run, row->thread);
		return xasprintf("%d %d", thread->pid, thread->tid);
	}
	struct place place = place_of_frame(&run->catalog, row->rank.frame, panel->query.lines);
	return xasprintf("%s %s %d", place.function, place.path, place.line);
}

/* If its row is gone, the selection stays where it was. */
static void find_selection(struct panel *panel)
{
	for (size_t i = 0; i < panel->rows.count; i++) {
		AUTO_FREE char *key = key_of(panel, &panel->rows.items[i]);
		if (strcmp(key, panel->selected_key) == 0) {
			panel->selected = i;
			break;
		}
	}
	panel_move(panel, 0);
}

void panel_update(struct panel *panel)
{
	show_or_hide_queued(panel);
	array_deinit(&panel->rows);
	static top_row_list (*const listers[])(const struct slice *, const struct top_query *) = {
		[LISTING_FUNCTIONS] = function_rows,
		[LISTING_THREADS] = thread_rows,
		[LISTING_WAITS] = wait_rows};
	panel->rows = listers[panel->listing](panel->summary.slice, &panel->query);
	if (panel->selected_key)
		find_selection(panel);
	else
		panel->selected = 0;
}

void panel_show(struct panel *panel, struct recent_summary summary)
{
	recent_summary_deinit(&panel->summary);
	panel->summary = summary;
	panel_update(panel);
}

void panel_list(struct panel *panel, enum listing listing)
{
	panel->listing = listing;
	panel->filter[0] = '\0';
	free(TAKE(panel->selected_key));
	panel_update(panel);
}

void panel_move(struct panel *panel, ptrdiff_t rows)
{
	ptrdiff_t last = (ptrdiff_t)panel->rows.count - 1;
	panel->selected = (size_t)MAX(MIN((ptrdiff_t)panel->selected + rows, last), 0);
	free(TAKE(panel->selected_key));
	if (panel->selected > 0)
		panel->selected_key = key_of(panel, panel_selection(panel));
}

void panel_scroll(struct panel *panel, size_t page_size)
{
	size_t count = panel->rows.count;
	panel->page_size = page_size;
	panel->first_shown = MIN(panel->first_shown, count - MIN(count, page_size));
	panel->first_shown = MIN(panel->first_shown, panel->selected);
	if (panel->selected >= panel->first_shown + page_size)
		panel->first_shown = panel->selected + 1 - page_size;
}

const struct top_row *panel_selection(const struct panel *panel)
{
	return panel->rows.count > 0 ? &panel->rows.items[panel->selected] : NULL;
}
