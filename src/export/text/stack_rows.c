#include "export/text/stack_rows.h"

enum { FRAMES_OF_STACK = 6 };

void add_stack_columns(struct text_table *table, const char *figure_title)
{
	text_table_column(table, figure_title, COLUMN_NUMBER);
	text_table_column(table, "Stack", COLUMN_FUNCTION);
	text_table_column(table, "Location", COLUMN_LOCATION);
}

void add_stack_rows(struct text_table *table, const struct profile *profile, const char *figure,
		    stack_id id)
{
	struct stack stack = user_stack(&profile->catalog, catalog_stack(&profile->catalog, id));
	for (uint32_t i = 0; i < MIN(stack.depth, FRAMES_OF_STACK); i++) {
		text_table_cell(table, i ? "" : figure);
		text_table_cellf(
			table, "%s%s", i ? "  " : "",
			place_of_frame(&profile->catalog, stack.frames[i], false).function);
		add_location_cell(table, profile, stack.frames[i]);
	}
	if (stack.depth > FRAMES_OF_STACK) {
		text_table_cell(table, "");
		text_table_cellf(table, "  (%u more)", stack.depth - FRAMES_OF_STACK);
		text_table_cell(table, "");
	}
}
