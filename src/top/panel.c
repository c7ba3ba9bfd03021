#include "top/panel.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <string.h>

void panel_init(struct panel *panel, enum mode mode, const struct view *view)
{
	*panel = (struct panel){
		.first_measure = MEASURE_RUNNING,
		.last_measure = mode == MODE_CPU ? MEASURE_RUNNING : MEASURE_WAITING,
		.listing = view->split_threads ? LISTING_THREADS : LISTING_FUNCTIONS,
		.query = {.lines = view->lines, .filter = panel->filter},
		.shows_callers = true,
	};
	if (mode == MODE_HEAP) {
		panel->first_measure = MEASURE_LIVE;
		panel->last_measure = MEASURE_ALLOCATED;
	} else if (view->state != ANY_STATE) {
		panel->first_measure = panel->last_measure = (enum measure)view->state;
	}
	panel->query.sort_column = self_column(panel->first_measure);
}

void panel_deinit(struct panel *panel)
{
	recent_summary_deinit(&panel->summary);
	array_deinit(&panel->rows);
	free(panel->selected_key);
}

static char *key_of(const struct panel *panel, const struct top_row *row)
{
	const struct run *run = &panel->summary.slice->run;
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
	array_deinit(&panel->rows);
	panel->rows = panel->listing == LISTING_THREADS
			      ? thread_rows(panel->summary.slice, &panel->query)
			      : function_rows(panel->summary.slice, &panel->query);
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
