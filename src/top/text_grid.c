#include "top/text_grid.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/text/fit.h"

#include <stdarg.h>

void sheet_deinit(struct sheet *sheet)
{
	array_for_each (line, &sheet->lines)
		free(line->text);
	array_deinit(&sheet->lines);
}

void sheet_add_line(struct sheet *sheet, enum style style)
{
	array_push(&sheet->lines, (struct sheet_line){xstrdup(""), style});
}

int sheet_room(const struct sheet *sheet)
{
	return sheet->width - text_width(sheet->lines.items[sheet->lines.count - 1].text);
}

void sheet_put(struct sheet *sheet, const char *format, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;
	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		abort();
	va_end(arguments);

	AUTO_FREE char *printable = utf8_printable(text);
	struct sheet_line *line = &sheet->lines.items[sheet->lines.count - 1];
	AUTO_FREE char *start = line->text;
	line->text = xasprintf("%s%.*s", start, (int)fitting_size(printable, sheet_room(sheet)),
			       printable);
}

void sheet_put_cell(struct sheet *sheet, const char *text, int width,
		    char *(*fit)(const char *text, int width))
{
	AUTO_FREE char *printable = utf8_printable(text);
	AUTO_FREE char *fitted = fit(printable, MAX(width, 0));
	sheet_put(sheet, "%s%*s", fitted, MAX(width - text_width(fitted), 0), "");
}
