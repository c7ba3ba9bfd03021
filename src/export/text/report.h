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
/* `usual`, unless --limit says otherwise. */
size_t report_limit(const struct report *report, size_t usual);
/* "Running: 2.91 s, 49.0% of all thread time" */
void put_section_title(struct report *report, const struct section *section);
/* Ends a table that shows only the first `shown` of its rows. */
void put_remainder(const struct report *report, size_t count, size_t shown, const char *noun);
/* `file:line`, or the module where the line is unknown. */
void add_location_cell(struct text_table *table, const struct profile *profile, frame_id frame);
