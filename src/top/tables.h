/* The panel's lists as rows under headings. Columns are dropped on a narrow screen. */
#pragma once

#include "export/text/number_format.h"
#include "top/panel.h"
#include "top/text_grid.h"

/* A share of one thread's time, a size, or a size a second. */
struct number_text as_measure(const struct slice *slice, enum measure measure, uint64_t amount);

/* One line of headings, or two where measures stand over pairs of columns. */
void put_headings(struct text_grid *grid, const struct panel *panel, bool with_measures);
void put_row(struct text_grid *grid, const struct panel *panel, const struct top_row *row,
	     enum style style);
/* A heading and the selected function's callers, in at most that many lines. */
void put_caller_pane(struct text_grid *grid, const struct panel *panel, size_t lines);
