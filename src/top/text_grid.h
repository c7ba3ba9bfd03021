/* Lines of printable text that fit a width, ready for the screen or for printing. */
#pragma once

#include "base/array.h"
#include "base/macros.h"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_HEADING, STYLE_SELECTED, STYLE_WARNING, STYLE_COUNT };

struct sheet_line {
	char *text;
	enum style style;
};

struct sheet {
	int width;
	ARRAY(struct sheet_line) lines;
};

void sheet_deinit(struct sheet *sheet);

void sheet_add_line(struct sheet *sheet, enum style style);
/* Appends to the last line, and cuts what does not fit. */
void sheet_put(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);
/* Appends exactly `width` columns, shortening the text by one of export/text/fit.h. */
void sheet_put_cell(struct sheet *sheet, const char *text, int width,
		    char *(*fit)(const char *text, int width));
/* The columns that are left on the last line. */
int sheet_room(const struct sheet *sheet);
