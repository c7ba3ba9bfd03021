/* What the parts of the text format share. */
#pragma once

#include "analysis/function_table.h"
#include "analysis/profile_ranking.h"
#include "export/names.h"
#include "export/text/layout.h"
#include "export/text/number_format.h"
#include "export/writers.h"

struct report {
	struct text_output out;
	const struct profile *profile;
	const struct document *document;
	struct function_table functions;
	struct place_table whole_functions; /* whether or not the view tells lines apart */
	thread_cost_list processes;
	bool *idle;	   /* by thread id */
	bool shows_queued; /* in tables and columns; a trivial amount gets only a line */
};

/* One of the parts that a profile is shown in: what ran and what waited, perhaps by thread. */
struct section {
	struct scope scope;
	const char *title;
	uint64_t total;
};

/* What time on a CPU is called: just "Running" where no queued time stands beside it. */
const char *cpu_title(const struct report *report);
/* A task that is ready waits for its turn, not for a CPU. */
const char *queued_title(const struct report *report);
/* `usual`, unless --limit says otherwise. */
size_t report_limit(const struct report *report, size_t usual);
/* "Running: 2.91 s, 49.0% of all thread time" */
void put_section_title(struct report *report, const struct section *section);
/* Ends a table that shows only the first `shown` of its rows. */
void put_remainder(const struct report *report, size_t count, size_t shown, const char *noun);
/* What a row of the view is: "function", "line", "file" and so on. */
const char *row_noun(const struct report *report);
/* That as a title, and Location. */
void add_name_columns(struct text_table *table, const struct report *report);
/* "-" for none. */
void add_amount_cell(struct text_table *table, const struct profile *profile, uint64_t amount);
/* `file:line`, or the module where the line is unknown. */
void add_location_cell(struct text_table *table, const struct profile *profile, frame_id frame);

/* The functions that the report is about, as places of `whole_functions`. */
rank_list report_find_functions(struct report *report, const struct scope *scope);
size_t matches_to_show(const struct report *report, size_t count);
/*
 * "load (app/io.py): 1.20 s in total (40.0%), 12 ms in itself", after an empty line. With no
 * section, the share is of everything.
 */
void put_function_heading(const struct report *report, const struct rank *function,
			  const struct section *section);
