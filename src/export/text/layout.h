/* Paragraphs and tables that fit a terminal. Whatever they are given is made printable. */
#pragma once

#include "base/array.h"
#include "base/macros.h"

#include <stdio.h>

struct page {
	FILE *file;
	int width; /* 0 when there is none to fit, and then nothing is cut */
};

/* Wraps at spaces. Further lines are indented like the first. */
void put_paragraph(const struct page *page, const char *format, ...) PRINTF_LIKE(2);
/* Cuts what does not fit. */
void put_line(const struct page *page, const char *format, ...) PRINTF_LIKE(2);

/* A kind says how a column is aligned, and how it gives way when the table is too wide. */
enum column_kind {
	COLUMN_NUMBER,
	COLUMN_TEXT,
	COLUMN_FUNCTION, /* keeps its indentation */
	COLUMN_LOCATION,
};

enum { MAX_COLUMNS = 8 };

/* All zeros is empty. */
struct grid {
	size_t column_count;
	enum column_kind kinds[MAX_COLUMNS];
	ARRAY(char *) cells; /* row by row, the titles first */
};

void grid_deinit(struct grid *grid);

/* Add every column, then the cells of each row from left to right. */
void grid_column(struct grid *grid, const char *title, enum column_kind kind);
void grid_cell(struct grid *grid, const char *text);
void grid_cellf(struct grid *grid, const char *format, ...) PRINTF_LIKE(2);

void put_grid(const struct page *page, const struct grid *grid);
