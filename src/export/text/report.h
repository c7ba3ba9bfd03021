/* The parts of the text format. Each starts with an empty line. */
#pragma once

#include "analysis/profile_ranking.h"
#include "export/format.h"
#include "export/names.h"
#include "export/text/layout.h"
#include "export/text/number_format.h"

struct report {
	struct text_output out;
	const struct profile *profile;
	const struct document *document;
	struct function_table functions;
};

/* One of the parts that a profile is shown in: what ran and what waited, perhaps by thread. */
struct section {
	struct scope scope;
	const char *title;
	uint64_t total;
};

typedef void section_writer(struct report *report, const struct section *section);

section_writer put_functions, put_tree, put_callers, put_changes;

/* Whether --callers names any function of the profile. */
bool callers_match(const struct report *report);

void put_resident_memory(struct report *report);
void put_jumps(struct report *report);
void put_threads(struct report *report);
void put_quality(struct report *report);

/* What the parts share: */

/* `usual`, unless --limit says otherwise. */
size_t report_limit(const struct report *report, size_t usual);
/* "Running: 2.91 s, 49.0% of all thread time" */
void put_section_title(struct report *report, const struct section *section);
/* Ends a table that shows only the first `shown` of its rows. */
void put_remainder(const struct report *report, size_t count, size_t shown, const char *noun);
/* `file:line`, or the module where the line is unknown. */
void add_location_cell(struct text_table *table, const struct profile *profile, frame_id frame);

/* The threads that have any cost, costliest first. */
struct thread_cost {
	thread_id thread;
	uint64_t amounts[STATE_COUNT];
};

typedef ARRAY(struct thread_cost) thread_cost_list;

thread_cost_list rank_threads(const struct profile *profile);
