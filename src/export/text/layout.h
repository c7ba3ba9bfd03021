/* Paragraphs and tables that fit a terminal. Whatever they are given is made printable. */
#pragma once

#include "base/array.h"
#include "base/macros.h"

#include <stdio.h>

struct text_output {
	FILE *file;
	int width; /* 0 when there is none to fit, and then nothing is cut */
};

/* Wraps at spaces. Further lines are indented like the first. */
void put_paragraph(const struct text_output *out, const char *format, ...) PRINTF_LIKE(2);
/* Cuts what does not fit. */
void put_line(const struct text_output *out, const char *format, ...) PRINTF_LIKE(2);

/* A kind says how a column is aligned, and how it is cut when the table is too wide. */
enum column_kind {
	COLUMN_NUMBER,
	COLUMN_TEXT,
	COLUMN_FUNCTION, /* keeps its indentation */
	COLUMN_LOCATION,
	COLUMN_COMMAND,
};

enum { MAX_COLUMNS = 8 };

/* All zeros is empty. */
struct text_table {
	size_t column_count;
	enum column_kind kinds[MAX_COLUMNS];
	int least_widths[MAX_COLUMNS];
	ARRAY(char *) cells; /* row by row, the titles first */
};

void text_table_deinit(struct text_table *table);

/* Add every column, then the cells of each row from left to right. */
void text_table_column(struct text_table *table, const char *title, enum column_kind kind);
void text_table_cell(struct text_table *table, const char *text);
void text_table_cellf(struct text_table *table, const char *format, ...) PRINTF_LIKE(2);

/*
 * Drops the rows so far, but keeps room for them. A table that is too large to hold is measured row
 * by row, and then put row by row.
 */
void text_table_measure(struct text_table *table);

void put_text_table(const struct text_output *out, const struct text_table *table);
