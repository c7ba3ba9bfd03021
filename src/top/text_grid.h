/* Lines of printable text that fit a width, ready for the screen or for printing. */
#pragma once

#include "base/array.h"
#include "base/macros.h"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_HEADING, STYLE_SELECTED, STYLE_WARNING, STYLE_COUNT };

struct grid_line {
	char *text;
	enum style style;
};

struct text_grid {
	int width;
	ARRAY(struct grid_line) lines;
};

void text_grid_deinit(struct text_grid *grid);

void text_grid_add_line(struct text_grid *grid, enum style style);
/* Appends to the last line, and cuts what does not fit. */
void text_grid_put(struct text_grid *grid, const char *format, ...) PRINTF_LIKE(2);
/* Appends exactly `width` columns, shortening the text by one of export/text/fit.h. */
void text_grid_put_cell(struct text_grid *grid, const char *text, int width,
			char *(*fit)(const char *text, int width));
/* The columns that are left on the last line. */
int text_grid_room(const struct text_grid *grid);
