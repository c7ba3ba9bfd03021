#include "top/compose.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/remarks.h"
#include "export/text/fit.h"
#include "top/keys.h"
#include "top/tables.h"

#include <inttypes.h>
#include <string.h>

/* The least height at which each part is shown. */
enum {
	HEIGHT_FOR_HEADINGS = 3,
	HEIGHT_FOR_TITLE = 4,
	HEIGHT_FOR_FOOTER = 5,
	HEIGHT_FOR_MEASURES = 7,
	HEIGHT_FOR_SUMMARY = 10,
	HEIGHT_FOR_CALLERS = 12,
	HEIGHT_FOR_LEGEND = 24,
};

enum { WIDEST_THREAD_TITLE = 32 };
enum { MOST_CALLER_LINES = 11, MOST_MESSAGE_LINES = 3, FINAL_LIST_ROWS = 10 };

static const char legend[] =
	"Figures cover the last 5 seconds. 100% is one thread for all of that time.\n"
	"For tasks they are mean numbers: 0.50 is one task for half of that time.\n"
	"Self is spent in the function itself; Total includes what it calls.\n"
	"Queued is time in which a thread was ready but had no CPU; it shows when large.\n"
	"In heap mode, Live is what has not been freed yet, however old.\n"
	"A caller is followed by its own callers, as far as they are always the same.\n"
	"\n";

static char *command_line(const struct run *run)
{
	AUTO_FREE char *words = joined_words(&run->command);
	return run->pid ? xasprintf("%d %s", run->pid, words) : TAKE(words);
}

static void put_title(struct text_grid *grid, const struct panel *panel)
{
	const struct slice *slice = panel->summary.slice;
	int64_t seconds = panel->summary.elapsed_usec / USEC_PER_SEC;
	AUTO_FREE char *command = command_line(&slice->run);
	AUTO_FREE char *state = xasprintf(
		"  %s%s, last %.1f s of %" PRId64 ":%02" PRId64, panel->paused ? "PAUSED  " : "",
		panel->of_tasks ? "tasks" : mode_words[slice->run.mode],
		(double)slice->duration_usec / USEC_PER_SEC, seconds / 60, seconds % 60);
	text_grid_add_line(grid, STYLE_BOLD);
	if (grid->width > 2 * text_width(state) || !panel->paused)
		text_grid_put_cell(grid, command,
				   MAX(grid->width - text_width(state), grid->width / 2),
				   fit_start);
	text_grid_put(grid, "%s", state);
}

static void put_scope(struct text_grid *grid, const struct panel *panel)
{
	const struct run *run = &panel->summary.slice->run;
	const struct top_query *query = &panel->query;
	uint32_t count = table_count(&run->threads);
	if (panel->of_tasks) {
		text_grid_put(grid, "Tasks on average:");
		return;
	}
	if (!query->pid) {
		text_grid_put(grid, "%s thread%s", as_count(count).text, plural(count));
		uint32_t processes = table_count(&panel->summary.slice->titles);
		if (processes > 1)
			text_grid_put(grid, ", %s processes", as_count(processes).text);
		return;
	}
	text_grid_put(grid, "Only thread %d", query->tid);
	thread_id id = run_find_thread(run, query->pid, query->tid);
	if (id) {
		AUTO_FREE char *title = thread_title(panel->summary.slice, id);
		AUTO_FREE char *fitted = fit_start(title, WIDEST_THREAD_TITLE);
		text_grid_put(grid, " (%s)", fitted);
	}
}

static void put_totals(struct text_grid *grid, const struct panel *panel)
{
	const struct slice *slice = panel->summary.slice;
	text_grid_add_line(grid, STYLE_PLAIN);
	put_scope(grid, panel);
	for (int i = 0; i < panel->measure_count; i++) {
		enum measure measure = panel->measures[i];
		text_grid_put(grid, "   %s %s", panel_measure_title(panel, measure),
			      as_measure(slice, measure, query_total(slice, &panel->query, measure))
				      .text);
	}
	if (panel->summary.resident_bytes)
		text_grid_put(grid, "   Resident %s", as_bytes(panel->summary.resident_bytes).text);
	if (*panel->view_remarks)
		text_grid_put(grid, "   %s", panel->view_remarks);
}

static void put_quality(struct text_grid *grid, const struct slice *slice)
{
	const uint64_t *totals = slice->run.stats.totals;
	uint64_t duration = (uint64_t)slice->duration_usec;
	uint64_t lost = totals[STAT_PERF_LOST] + totals[STAT_HEAP_DROPPED];
	text_grid_add_line(grid, STYLE_PLAIN);
	if (!duration)
		return;
	if (slice->run.mode != MODE_HEAP) {
		double asked = (double)USEC_PER_SEC / (double)slice->run.interval_usec;
		double achieved = (double)totals[STAT_TICKS] * USEC_PER_SEC / (double)duration;
		int digits = asked < 10 ? 2 : 0;
		text_grid_put(grid, "%.*f of %.*f Hz   ", digits, achieved, digits, asked);
	}
	text_grid_put(grid, "Stopped %s/s   sprof CPU %s",
		      as_time(totals[STAT_STOP_USEC] * USEC_PER_SEC / duration).text,
		      as_share(totals[STAT_PROFILER_CPU_USEC], duration).text);
	if (totals[STAT_STACKS_TRUNCATED])
		text_grid_put(grid, "   %s truncated",
			      as_count(totals[STAT_STACKS_TRUNCATED]).text);
	if (lost)
		text_grid_put(grid, "   %s lost", as_count(lost).text);
	if (slice->of_tasks && totals[STAT_TASK_SUBSETS])
		text_grid_put(grid, "   from subsets");
	if (slice->of_tasks && totals[STAT_TASKS_REJECTED])
		text_grid_put(grid, "   %s rejected", as_count(totals[STAT_TASKS_REJECTED]).text);
}

static void put_message(struct text_grid *grid, const char *text, size_t lines)
{
	for (; text && *text && lines > 0; lines--) {
		size_t size = fitting_size(text, grid->width);
		const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
		size = space && lines > 1 ? (size_t)(space - text) : size;
		text_grid_add_line(grid, STYLE_WARNING);
		text_grid_put(grid, "%.*s", (int)size, text);
		text += size + strspn(text + size, " ");
	}
}

/* The stats cover every thread, whichever are shown. */
static void put_remarks(struct text_grid *grid, const struct panel *panel, size_t lines_each)
{
	const struct slice *slice = panel->summary.slice;
	const char *when = panel->filters_threads || panel->query.pid ? " (all threads)" : "";
	AUTO_FREE char *starvation =
		!panel->of_tasks && samples_give_ready_time(slice->run.mode, panel->phases)
			? starvation_remark(panel_ready_time(panel), "")
			: starvation_remark(
				  ready_time_of_stats(&slice->run.stats, slice->duration_usec),
				  when);
	AUTO_FREE char *throttling = throttling_remark(&slice->run.stats, when);
	put_message(grid, starvation, lines_each);
	put_message(grid, throttling, lines_each);
}

static void put_status(struct text_grid *grid, const struct screen_status *status)
{
	text_grid_add_line(grid, STYLE_PLAIN);
	if (status->output_bytes)
		text_grid_put(grid, "%s of output held until exit   ",
			      as_bytes(status->output_bytes).text);
	if (status->recording_path)
		text_grid_put(grid, "Recording to %s", status->recording_path);
}

static const char *why_empty(const struct panel *panel)
{
	const struct slice *slice = panel->summary.slice;
	if (!slice->duration_usec)
		return "Sampling...";
	if (panel->filter[0])
		return "Nothing matches the filter; Esc drops it.";
	if (panel->listing == LISTING_WAITS)
		return panel->of_tasks || slice->run.mode == MODE_WALL
			       ? "Nothing waited lately."
			       : "No waits; --mode wall sees them.";
	if (panel->of_tasks)
		return "No asyncio task or goroutine lately.";
	if (panel->query.pid)
		return "Nothing from this thread lately; Esc goes back.";
	if (slice->run.mode == MODE_HEAP)
		return "No sampled allocation; a smaller --heap-interval sees smaller heaps.";
	return slice->run.mode == MODE_WALL ? "No samples lately."
					    : "No samples lately; --mode wall also sees waiting.";
}

static void put_blank_lines(struct text_grid *grid, size_t end)
{
	while (grid->lines.count < end)
		text_grid_add_line(grid, STYLE_PLAIN);
}

static void put_rows(struct text_grid *grid, size_t end, struct panel *panel)
{
	panel_scroll(panel, end - grid->lines.count);
	if (panel->rows.count == 0) {
		text_grid_add_line(grid, STYLE_PLAIN);
		text_grid_put(grid, "%s", why_empty(panel));
	}
	for (size_t i = panel->first_shown; i < panel->rows.count && grid->lines.count < end; i++)
		put_row(grid, panel, &panel->rows.items[i],
			i == panel->selected ? STYLE_SELECTED : STYLE_PLAIN);
	put_blank_lines(grid, end);
}

static void put_lists(struct text_grid *grid, size_t height, size_t end, struct panel *panel)
{
	size_t caller_lines = 0;
	if (height >= HEIGHT_FOR_CALLERS && panel->shows_callers &&
	    panel->listing == LISTING_FUNCTIONS && panel_selection(panel))
		caller_lines = MIN(height / 4, MOST_CALLER_LINES);
	if (height >= HEIGHT_FOR_HEADINGS)
		put_headings(grid, panel, height >= HEIGHT_FOR_MEASURES);
	put_rows(grid, MAX(end - caller_lines, grid->lines.count + 1), panel);
	if (caller_lines && grid->lines.count < end)
		put_caller_pane(grid, panel, end - grid->lines.count);
}

static void put_text(struct text_grid *grid, size_t end, const char *text)
{
	for (int size; *text && grid->lines.count < end; text += size + 1) {
		size = (int)strcspn(text, "\n");
		text_grid_add_line(grid, STYLE_PLAIN);
		text_grid_put(grid, "%.*s", size, text);
	}
}

static void put_footer(struct text_grid *grid, const struct panel *panel)
{
	AUTO_FREE char *hint = keys_hint(panel);
	text_grid_add_line(grid, STYLE_HEADING);
	if (panel->typing)
		text_grid_put(grid, "Filter: %s_   Enter keeps it, Esc drops it", panel->filter);
	else if (panel->filter[0] && !panel->shows_help)
		text_grid_put(grid, "Filter: %s   Esc drop  %s", panel->filter, hint);
	else
		text_grid_put(grid, "%s", hint);
}

void compose_screen(struct text_grid *grid, size_t height, struct panel *panel,
		    const struct screen_status *status)
{
	size_t end = height - (height >= HEIGHT_FOR_FOOTER);
	if (height >= HEIGHT_FOR_TITLE)
		put_title(grid, panel);
	if (panel->shows_help) {
		put_text(grid, end, height >= HEIGHT_FOR_LEGEND ? legend : "");
		put_text(grid, end, keys_help);
	} else {
		if (height >= HEIGHT_FOR_SUMMARY) {
			put_totals(grid, panel);
			put_quality(grid, panel->summary.slice);
			put_remarks(grid, panel,
				    MIN(height / HEIGHT_FOR_SUMMARY, MOST_MESSAGE_LINES));
			put_status(grid, status);
		}
		put_message(grid, status->message,
			    MIN(height / HEIGHT_FOR_MEASURES, MOST_MESSAGE_LINES));
		put_lists(grid, height, end, panel);
	}
	put_blank_lines(grid, end);
	if (end < height)
		put_footer(grid, panel);
}

void compose_final_list(struct text_grid *grid, const struct panel *panel)
{
	if (panel->rows.count == 0)
		return;
	text_grid_add_line(grid, STYLE_PLAIN);
	put_title(grid, panel);
	put_totals(grid, panel);
	put_quality(grid, panel->summary.slice);
	put_remarks(grid, panel, MOST_MESSAGE_LINES);
	put_headings(grid, panel, true);
	for (size_t i = 0; i < MIN(panel->rows.count, FINAL_LIST_ROWS); i++)
		put_row(grid, panel, &panel->rows.items[i], STYLE_PLAIN);
}
