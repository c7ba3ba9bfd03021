/* The state of top's view: a summary, the list made from it, and the selection in that list. */
#pragma once

#include "analysis/ready_time.h"
#include "top/recent.h"
#include "top/rows.h"

enum listing { LISTING_FUNCTIONS, LISTING_THREADS, LISTING_WAITS };

enum { FILTER_SIZE = 128, MOST_MEASURES = 3 };

struct panel {
	struct recent_summary summary;
	phase_set phases;     /* those that the summary holds */
	bool filters_threads; /* it does not hold every thread */
	char *view_remarks;   /* what the view leaves out or changes, in words */
	enum group_by group;
	bool of_tasks;
	bool can_switch;		      /* between threads and tasks; its owner sets this */
	enum measure measures[MOST_MEASURES]; /* those that are shown, from the left */
	int measure_count;

	enum listing listing;
	struct top_query query;
	char filter[FILTER_SIZE];
	bool typing; /* keys go to the filter */
	bool paused;
	bool shows_callers;
	bool shows_help;

	top_row_list rows;
	size_t selected;
	char *selected_key; /* finds it again; NULL while the selection stays with the first row */
	size_t first_shown;
	size_t page_size; /* how many rows had room when they were last drawn */
};

void panel_init(struct panel *panel, enum mode mode, const struct view *view);
void panel_deinit(struct panel *panel);

/* Takes over the summary. Call this before any function below. */
void panel_show(struct panel *panel, struct recent_summary summary);
/* Makes the list again after a change to the query. */
void panel_update(struct panel *panel);
/* Starts at the top of the other list, or of the same one, with no filter. */
void panel_list(struct panel *panel, enum listing listing);

/* A position counts the columns that are shown from the left, two for each measure. */
int panel_column_at(const struct panel *panel, int position);
int panel_sorted_position(const struct panel *panel);
const char *panel_measure_title(const struct panel *panel, enum measure measure);
/* Of the query's threads, by their samples. */
struct ready_time panel_ready_time(const struct panel *panel);

/* Stops at either end. */
void panel_move(struct panel *panel, ptrdiff_t rows);
/* Scrolls as little as brings the selection into a page of that size. */
void panel_scroll(struct panel *panel, size_t page_size);
/* NULL if the list is empty. */
const struct top_row *panel_selection(const struct panel *panel);
