#include "export/text/layout.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/text/fit.h"

#include <stdarg.h>
#include <string.h>

enum {
	GAP = 2,
	NARROWEST = 8,
	/* With no width to fit, a longer cell overflows its column instead of widening it. */
	WIDEST_PADDING = 60,
};

#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		char *formatted = printable(format, arguments);                                    \
		va_end(arguments);                                                                 \
		formatted;                                                                         \
	})

static char *printable(const char *format, va_list arguments)
{
	AUTO_FREE char *text = NULL;
	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	return utf8_printable(text);
}

/* How many bytes go on this line: up to a space if there is one, and at least one character. */
static size_t line_size(const char *text, int width)
{
	size_t size = fitting_size(text, MAX(width, 2));
	const char *space = text[size] ? memrchr(text, ' ', size + 1) : NULL;
	return space ? (size_t)(space - text) : size;
}

void put_paragraph(const struct text_output *out, const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	int indent = (int)strspn(text, " ");
	for (const char *rest = text + indent; *rest; rest += strspn(rest, " ")) {
		size_t size = out->width ? line_size(rest, out->width - indent) : strlen(rest);
		fprintf(out->file, "%*s%.*s\n", indent, "", (int)size, rest);
		rest += size;
	}
}

void put_line(const struct text_output *out, const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	for (size_t end = strlen(text); end > 0 && text[end - 1] == ' ';)
		text[--end] = '\0';
	AUTO_FREE char *fitted = out->width ? fit_start(text, out->width) : NULL;
	fprintf(out->file, "%s\n", fitted ? fitted : text);
}

void text_table_deinit(struct text_table *table)
{
	array_for_each (cell, &table->cells)
		free(*cell);
	array_deinit(&table->cells);
}

void text_table_measure(struct text_table *table)
{
	for (size_t i = 0; i < table->cells.count; i++) {
		int *width = &table->least_widths[i % table->column_count];
		*width = MAX(*width, text_width(table->cells.items[i]));
	}
	text_table_deinit(table);
}

void text_table_column(struct text_table *table, const char *title, enum column_kind kind)
{
	table->kinds[table->column_count++] = kind;
	text_table_cell(table, title);
}

void text_table_cell(struct text_table *table, const char *text)
{
	array_push(&table->cells, utf8_printable(text));
}

void text_table_cellf(struct text_table *table, const char *format, ...)
{
	array_push(&table->cells, FORMATTED(format));
}

/* The column to shrink next, or -1. A function column keeps twice the width of others. */
static int column_to_shrink(const struct text_table *table, const int widths[])
{
	int found = -1, most = 0;
	for (size_t i = 0; i < table->column_count; i++) {
		int room = widths[i] * (table->kinds[i] == COLUMN_FUNCTION ? 1 : 2);
		if (table->kinds[i] != COLUMN_NUMBER && widths[i] > NARROWEST && room > most) {
			found = (int)i;
			most = room;
		}
	}
	return found;
}

static void choose_widths(const struct text_output *out, const struct text_table *table,
			  int widths[])
{
	int excess = -out->width;
	for (size_t column = 0; column < table->column_count; column++) {
		widths[column] = table->least_widths[column];
		for (size_t i = column; i < table->cells.count; i += table->column_count)
			widths[column] = MAX(widths[column], text_width(table->cells.items[i]));
		widths[column] = MIN(widths[column], out->width ? out->width : WIDEST_PADDING);
		excess += GAP + widths[column];
	}
	for (int column;
	     out->width && excess > 0 && (column = column_to_shrink(table, widths)) >= 0; excess--)
		widths[column]--;
}

static char *fitted_cell(const char *text, enum column_kind kind, int width)
{
	if (text_width(text) <= width)
		return xstrdup(text);
	if (kind == COLUMN_LOCATION)
		return fit_location(text, width);
	if (kind == COLUMN_COMMAND)
		return fit_command(text, width);
	if (kind != COLUMN_FUNCTION)
		return fit_start(text, width);
	int indent = (int)strspn(text, " ");
	int room = MAX(width - indent, MIN(width, NARROWEST));
	AUTO_FREE char *name = fit_function(text + indent, room);
	return xasprintf("%*s%s", width - room, "", name);
}

static void put_row(const struct text_output *out, const struct text_table *table,
		    const int widths[], char *const cells[])
{
	AUTO_FREE char *line = xstrdup("");
	for (size_t i = 0; i < table->column_count; i++) {
		AUTO_FREE char *cell = out->width
					       ? fitted_cell(cells[i], table->kinds[i], widths[i])
					       : xstrdup(cells[i]);
		AUTO_FREE char *start = line;
		int padding = MAX(widths[i] - text_width(cell), 0);
		int before = table->kinds[i] == COLUMN_NUMBER ? padding : 0;
		line = xasprintf("%s%*s%s%*s", start, GAP + before, "", cell, padding - before, "");
	}
	put_line(out, "%s", line);
}

void put_text_table(const struct text_output *out, const struct text_table *table)
{
	int widths[MAX_COLUMNS] = {0};
	choose_widths(out, table, widths);
	for (size_t first = 0; first < table->cells.count; first += table->column_count)
		put_row(out, table, widths, table->cells.items + first);
}
