/* A table that shows a few stacks, each beside one figure. */
#pragma once

#include "export/text/report.h"

void add_stack_columns(struct text_table *table, const char *figure_title);
/* Its innermost frames, one to a row. */
void add_stack_rows(struct text_table *table, const struct profile *profile, const char *figure,
		    stack_id id);
