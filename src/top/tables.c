#include "top/tables.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/names.h"
#include "export/text/fit.h"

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

const char *const measure_titles[MEASURE_COUNT] = {"Running", "Waiting", "Live", "Allocated/s"};

struct number_text as_measure(const struct slice *slice, enum measure measure, uint64_t amount)
{
	if (measure < MEASURE_LIVE || !amount)
		return as_share(amount, (uint64_t)slice->duration_usec);
	if (measure == MEASURE_LIVE)
		return as_bytes(amount);
	return as_bytes(
		(uint64_t)((double)amount * USEC_PER_SEC / (double)MAX(slice->duration_usec, 1)));
}

/* The number columns that fit: from first to last, by step. */
struct visible_columns {
	int first, last, step;
	int width; /* of each */
	int sorted;
};

static struct visible_columns choose_columns(const struct text_grid *grid,
					     const struct panel *panel)
{
	bool threads = panel->listing == LISTING_THREADS;
	enum measure measure = column_measure(panel->query.sort_column);
	struct visible_columns columns = {
		.first = self_column(panel->first_measure),
		.last = total_column(panel->last_measure),
		.step = threads ? COLUMNS_PER_MEASURE : 1,
		.width = measure < MEASURE_LIVE ? SHARE_WIDTH : BYTES_WIDTH + GAP * threads,
		.sorted = threads ? self_column(measure) : panel->query.sort_column,
	};
	int room = (grid->width - GAP - LEAST_NAME_WIDTH) / columns.width * columns.step;
	if (room < COLUMNS_PER_MEASURE) {
		columns.first = columns.last = columns.sorted;
	} else if (room <= columns.last - columns.first) {
		columns.first = self_column(measure);
		columns.last = total_column(measure);
	}
	return columns;
}

static void put_amounts(struct text_grid *grid, const struct panel *panel,
			const struct top_row *row)
{
	struct visible_columns columns = choose_columns(grid, panel);
	for (int i = columns.first; i <= columns.last; i += columns.step)
		text_grid_put(
			grid, " %*s", columns.width - 1,
			as_measure(panel->summary.slice, column_measure(i), row->rank.amounts[i])
				.text);
	text_grid_put(grid, "%*s", GAP, "");
}

/* A partial folder name is useless, so the folder is dropped whole before the rest is cut. */
static char *fit_location(const char *location, int width)
{
	return fit_end(text_width(location) > width ? path_tail(location, 1) : location, width);
}

static void put_function_cells(struct text_grid *grid, const char *function, const char *location)
{
	int room = text_grid_room(grid);
	int width = room < LEAST_WIDTH_WITH_LOCATION ? room : MIN(room * 3 / 5, WIDEST_FUNCTION);
	text_grid_put_cell(grid, function, width, fit_function);
	text_grid_put(grid, "%*s", GAP, "");
	text_grid_put_cell(grid, location, text_grid_room(grid), fit_location);
}

static bool has_several_processes(const struct run *run)
{
	for (thread_id id = 2; id <= table_count(&run->threads); id++)
		if (run_thread(run, id)->pid != run_thread(run, 1)->pid)
			return true;
	return false;
}

static void put_thread_cells(struct text_grid *grid, const struct run *run, const char *pid,
			     const char *tid, const char *name, const char *function)
{
	if (has_several_processes(run) && text_grid_room(grid) > 2 * THREAD_NAME_WIDTH)
		text_grid_put(grid, "%-*s", ID_WIDTH, pid);
	text_grid_put(grid, "%-*s", ID_WIDTH, tid);
	text_grid_put_cell(grid, name, MIN(text_grid_room(grid), THREAD_NAME_WIDTH), fit_start);
	text_grid_put(grid, "%*s", GAP, "");
	text_grid_put_cell(grid, function, text_grid_room(grid), fit_function);
}

static void put_measures(struct text_grid *grid, struct visible_columns columns)
{
	text_grid_add_line(grid, STYLE_HEADING);
	for (int i = columns.first; i <= columns.last; i += COLUMNS_PER_MEASURE) {
		const char *title = measure_titles[column_measure(i)];
		if (i == columns.last)
			text_grid_put(grid, "%*s", columns.width, title);
		else /* centred over the words Self and Total */
			text_grid_put(grid, "%*s%*s",
				      (3 * columns.width + text_width(title)) / 2 - GAP, title,
				      (columns.width + 1 - text_width(title)) / 2 + GAP, "");
	}
}

void put_headings(struct text_grid *grid, const struct panel *panel, bool with_measures)
{
	struct visible_columns columns = choose_columns(grid, panel);
	bool threads = panel->listing == LISTING_THREADS;
	if (with_measures && !threads)
		put_measures(grid, columns);
	text_grid_add_line(grid, STYLE_HEADING);
	for (int i = columns.first; i <= columns.last; i += columns.step) {
		enum measure measure = column_measure(i);
		const char *title = i == self_column(measure) ? "Self" : "Total";
		AUTO_FREE char *marked = xasprintf("%s%s", i == columns.sorted ? "*" : "",
						   threads ? measure_titles[measure] : title);
		text_grid_put(grid, "%*s", columns.width, marked);
	}
	text_grid_put(grid, "%*s", GAP, "");
	if (threads)
		put_thread_cells(grid, &panel->summary.slice->run, "PID", "TID", "Thread",
				 "Mostly in");
	else
		put_function_cells(grid, panel->query.lines ? "Line of function" : "Function",
				   "Location");
}

void put_row(struct text_grid *grid, const struct panel *panel, const struct top_row *row,
	     enum style style)
{
	const struct run *run = &panel->summary.slice->run;
	struct place place = place_of_frame(&run->catalog, row->rank.frame, true);
	text_grid_add_line(grid, style);
	put_amounts(grid, panel, row);
	if (row->thread) {
		const struct run_thread *thread = run_thread(run, row->thread);
		AUTO_FREE char *pid = xasprintf("%d", thread->pid);
		AUTO_FREE char *tid = xasprintf("%d", thread->tid);
		put_thread_cells(grid, run, pid, tid, thread->name, place.function);
	} else {
		AUTO_FREE char *location = place_location(&place);
		put_function_cells(grid, place.function, location);
	}
}

static void put_chain(struct text_grid *grid, const struct catalog *catalog, struct stack chain)
{
	static const char separator[] = " < ";
	if (chain.depth == 0)
		text_grid_put(grid, chain.truncated ? TRUNCATED_NAME : "[start of the thread]");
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
		put_chain(grid, &slice->run.catalog, callers.items[i].chain);
	}
}
