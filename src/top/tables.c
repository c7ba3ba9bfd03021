#include "top/tables.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/names.h"
#include "export/text/fit.h"
#include "export/wait_names.h"

#include <string.h>

enum {
	SHARE_WIDTH = 9,
	BYTES_WIDTH = 11,
	ID_WIDTH = 8,
	GAP = 2,
	THREAD_NAME_WIDTH = 22,
	/* Names get this width before any number column but the sorted one is shown. */
	LEAST_NAME_WIDTH = 20,
	LEAST_WIDTH_WITH_LOCATION = 40,
	WIDEST_FUNCTION = 72,
};

/* For tasks, their mean number. A share too wide for its column loses its decimal. */
static struct number_text as_time_share(const struct slice *slice, uint64_t usec)
{
	if (slice->of_tasks)
		return as_average((double)usec / (double)MAX(slice->duration_usec, 1));
	struct number_text share = as_share(usec, (uint64_t)slice->duration_usec);
	if (text_width(share.text) >= SHARE_WIDTH)
		memcpy(strchr(share.text, '.'), "%", sizeof "%");
	return share;
}

struct number_text as_measure(const struct slice *slice, enum measure measure, uint64_t amount)
{
	if (!measure_counts_bytes(measure) || !amount)
		return as_time_share(slice, amount);
	if (measure == MEASURE_LIVE)
		return as_bytes(amount);
	return as_bytes(
		(uint64_t)((double)amount * USEC_PER_SEC / (double)MAX(slice->duration_usec, 1)));
}

/* The number columns that fit, as positions in the panel: from first to last, by step. */
struct visible_columns {
	int first, last, step;
	int width; /* of each */
	int sorted;
};

static struct visible_columns choose_columns(const struct text_grid *grid,
					     const struct panel *panel)
{
	bool threads = panel->listing == LISTING_THREADS;
	bool bytes = measure_counts_bytes(panel->measures[0]);
	int sorted = panel_sorted_position(panel),
	    sorted_self = sorted - sorted % COLUMNS_PER_MEASURE;
	struct visible_columns columns = {
		.last = panel->measure_count * COLUMNS_PER_MEASURE - 1,
		.step = threads ? COLUMNS_PER_MEASURE : 1,
		.width = bytes ? BYTES_WIDTH + GAP * threads : SHARE_WIDTH,
		.sorted = threads ? sorted_self : sorted,
	};
	int room = (grid->width - GAP - LEAST_NAME_WIDTH) / columns.width * columns.step;
	if (room < COLUMNS_PER_MEASURE) {
		columns.first = columns.last = columns.sorted;
	} else if (room <= columns.last - columns.first) {
		columns.first = sorted_self;
		columns.last = sorted_self + 1;
	}
	return columns;
}

static void put_amounts(struct text_grid *grid, const struct panel *panel,
			const struct top_row *row)
{
	struct visible_columns columns = choose_columns(grid, panel);
	for (int i = columns.first; i <= columns.last; i += columns.step) {
		int column = panel_column_at(panel, i);
		text_grid_put(grid, " %*s", columns.width - 1,
			      as_measure(panel->summary.slice, column_measure(column),
					 row->rank.amounts[column])
				      .text);
	}
	text_grid_put(grid, "%*s", GAP, "");
}

static void put_function_cells(struct text_grid *grid, const char *function, const char *location)
{
	int room = text_grid_room(grid);
	int width = room < LEAST_WIDTH_WITH_LOCATION ? room : MIN(room * 3 / 5, WIDEST_FUNCTION);
	text_grid_put_cell(grid, function, width, fit_function);
	text_grid_put(grid, "%*s", GAP, "");
	text_grid_put_cell(grid, location, text_grid_room(grid), fit_location);
}

static bool shows_pids(const struct run *run)
{
	if (!run->pid)
		return true;
	for (thread_id id = 2; id <= table_count(&run->threads); id++)
		if (run_thread(run, id)->pid != run_thread(run, 1)->pid)
			return true;
	return false;
}

static void put_thread_cells(struct text_grid *grid, const struct run *run, const char *pid,
			     const char *tid, const char *name, const char *function)
{
	if (shows_pids(run) && text_grid_room(grid) > 2 * THREAD_NAME_WIDTH)
		text_grid_put(grid, "%-*s", ID_WIDTH, pid);
	text_grid_put(grid, "%-*s", ID_WIDTH, tid);
	/* With no single target, a name includes the title of its process. */
	int room = text_grid_room(grid),
	    width = MAX(THREAD_NAME_WIDTH, run->pid ? 0 : room * 3 / 5);
	text_grid_put_cell(grid, name, MIN(room, width), fit_start);
	text_grid_put(grid, "%*s", GAP, "");
	text_grid_put_cell(grid, function, text_grid_room(grid), fit_function);
}

static const char *title_at(const struct panel *panel, int position)
{
	return panel_measure_title(panel, column_measure(panel_column_at(panel, position)));
}

static void put_measures(struct text_grid *grid, const struct panel *panel,
			 struct visible_columns columns)
{
	text_grid_add_line(grid, STYLE_HEADING);
	for (int i = columns.first; i <= columns.last; i += COLUMNS_PER_MEASURE) {
		const char *title = title_at(panel, i);
		if (i == columns.last)
			text_grid_put(grid, "%*s", columns.width, title);
		else /* centred over the words Self and Total */
			text_grid_put(grid, "%*s%*s",
				      (3 * columns.width + text_width(title)) / 2 - GAP, title,
				      (columns.width + 1 - text_width(title)) / 2 + GAP, "");
	}
}

static void put_wait_cells(struct text_grid *grid, const char *amount, const char *what,
			   const char *function)
{
	text_grid_put(grid, "%*s%*s", SHARE_WIDTH, amount, GAP, "");
	int room = text_grid_room(grid);
	text_grid_put_cell(grid, what,
			   room < LEAST_WIDTH_WITH_LOCATION ? room : MIN(room / 2, WIDEST_FUNCTION),
			   *what == '/' ? fit_location : fit_start);
	text_grid_put(grid, "%*s", GAP, "");
	text_grid_put_cell(grid, function, text_grid_room(grid), fit_start);
}

static void put_wait_row(struct text_grid *grid, const struct slice *slice,
			 const struct top_row *row)
{
	struct place place = place_of_frame(&slice->run.catalog, row->rank.frame, true);
	AUTO_FREE char *what = wait_label(&slice->run.catalog, row->waits_on, row->syscall);
	AUTO_FREE char *location = place_location(&place);
	AUTO_FREE char *where = xasprintf("%s  %s", place.function, location);
	put_wait_cells(grid,
		       as_time_share(slice, row->rank.amounts[self_column(MEASURE_WAITING)]).text,
		       what, where);
}

void put_headings(struct text_grid *grid, const struct panel *panel, bool with_measures)
{
	if (panel->listing == LISTING_WAITS) {
		text_grid_add_line(grid, STYLE_HEADING);
		put_wait_cells(grid, "*Waiting", "On", "Mostly in");
		return;
	}
	struct visible_columns columns = choose_columns(grid, panel);
	bool threads = panel->listing == LISTING_THREADS;
	if (with_measures && !threads)
		put_measures(grid, panel, columns);
	text_grid_add_line(grid, STYLE_HEADING);
	for (int i = columns.first; i <= columns.last; i += columns.step) {
		const char *title = i % COLUMNS_PER_MEASURE ? "Total" : "Self";
		AUTO_FREE char *marked = xasprintf("%s%s", i == columns.sorted ? "*" : "",
						   threads ? title_at(panel, i) : title);
		text_grid_put(grid, "%*s", columns.width, marked);
	}
	text_grid_put(grid, "%*s", GAP, "");
	if (threads)
		put_thread_cells(grid, &panel->summary.slice->run, "PID", "TID", "Thread",
				 "Mostly in");
	else
		put_function_cells(grid,
				   panel->query.lines && panel->group == GROUP_FUNCTION
					   ? "Line of function"
					   : group_title(panel->group),
				   "Location");
}

void put_row(struct text_grid *grid, const struct panel *panel, const struct top_row *row,
	     enum style style)
{
	const struct run *run = &panel->summary.slice->run;
	struct place place = place_of_frame(&run->catalog, row->rank.frame, true);
	text_grid_add_line(grid, style);
	if (row->is_wait) {
		put_wait_row(grid, panel->summary.slice, row);
		return;
	}
	put_amounts(grid, panel, row);
	if (row->thread) {
		const struct run_thread *thread = run_thread(run, row->thread);
		AUTO_FREE char *pid = xasprintf("%d", thread->pid);
		AUTO_FREE char *tid = xasprintf("%d", thread->tid);
		AUTO_FREE char *name = thread_title(panel->summary.slice, row->thread);
		AUTO_FREE char *what = brief_wait(catalog_string(&run->catalog, row->waits_on));
		AUTO_FREE char *where =
			xasprintf("%s%s%s", place.function, *what ? " on " : "", what);
		put_thread_cells(grid, run, pid, tid, name, where);
	} else {
		AUTO_FREE char *location = place_location(&place);
		put_function_cells(grid, place.function, location);
	}
}

static void put_chain(struct text_grid *grid, const struct slice *slice, struct stack chain)
{
	const struct catalog *catalog = &slice->run.catalog;
	const char *root = slice->of_tasks ? "[none]" : "[start of the thread]";
	static const char separator[] = " < ";
	if (chain.depth == 0)
		text_grid_put(grid, "%s", chain.truncated ? TRUNCATED_NAME : root);
	for (uint32_t i = 0; i < chain.depth; i++) {
		AUTO_FREE char *function =
			utf8_printable(place_of_frame(catalog, chain.frames[i], false).function);
		int room = text_grid_room(grid) - (i ? text_width(separator) : 0);
		if (i > 0 && room < MIN(text_width(function), LEAST_NAME_WIDTH))
			break;
		AUTO_FREE char *fitted = fit_function(function, room);
		text_grid_put(grid, "%s%s", i ? separator : "", fitted);
	}
}

void put_caller_pane(struct text_grid *grid, const struct panel *panel, size_t lines)
{
	const struct slice *slice = panel->summary.slice;
	frame_id frame = panel_selection(panel)->rank.frame;
	AUTO_ARRAY top_row_list callers = caller_rows(slice, &panel->query, frame);
	size_t shown = MIN(callers.count, lines - 1);
	text_grid_add_line(grid, STYLE_HEADING);
	if (shown < callers.count)
		text_grid_put(grid, "%zu of %zu callers of ", shown, callers.count);
	else
		text_grid_put(grid, "Callers of ");
	text_grid_put_cell(grid, place_of_frame(&slice->run.catalog, frame, false).function,
			   text_grid_room(grid), fit_function);
	for (size_t i = 0; i < shown; i++) {
		text_grid_add_line(grid, STYLE_PLAIN);
		put_amounts(grid, panel, &callers.items[i]);
		put_chain(grid, slice, callers.items[i].chain);
	}
}
