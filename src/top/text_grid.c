#include "top/text_grid.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/text/fit.h"

#include <stdarg.h>

void text_grid_deinit(struct text_grid *grid)
{
	array_for_each (line, &grid->lines)
		free(line->text);
	array_deinit(&grid->lines);
}

void text_grid_add_line(struct text_grid *grid, enum style style)
{
	array_push(&grid->lines, (struct grid_line){xstrdup(""), style});
}

int text_grid_room(const struct text_grid *grid)
{
	return grid->width - text_width(grid->lines.items[grid->lines.count - 1].text);
}

void text_grid_put(struct text_grid *grid, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;
	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	va_end(arguments);

	AUTO_FREE char *printable = utf8_printable(text);
	struct grid_line *line = &grid->lines.items[grid->lines.count - 1];
	AUTO_FREE char *start = line->text;
	line->text = xasprintf("%s%.*s", start, (int)fitting_size(printable, text_grid_room(grid)),
			       printable);
}

void text_grid_put_cell(struct text_grid *grid, const char *text, int width,
			char *(*fit)(const char *text, int width))
{
	AUTO_FREE char *printable = utf8_printable(text);
	AUTO_FREE char *fitted = fit(printable, MAX(width, 0));
	text_grid_put(grid, "%s%*s", fitted, MAX(width - text_width(fitted), 0), "");
}
