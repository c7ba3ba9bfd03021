/* The callers and callees of a function. */
#include "analysis/line_costs.h"
#include "base/cleanup.h"
#include "export/text/parts.h"

enum { NEIGHBOUR_ROWS = 20 };

static void put_neighbours(struct report *report, const struct scope *scope,
			   const struct rank *function, enum neighbour side)
{
	AUTO_ARRAY rank_list ranks =
		rank_neighbours(report->profile, scope, &report->functions.places,
				&report->whole_functions, function->place, side);
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Share", COLUMN_NUMBER);
	text_table_column(&table, profile_counts_bytes(report->profile) ? "Size" : "Time",
			  COLUMN_NUMBER);
	text_table_column(&table, side == CALLERS ? "Called by" : "Calls", COLUMN_FUNCTION);
	text_table_column(&table, "Location", COLUMN_LOCATION);
	size_t shown = MIN(ranks.count, report_limit(report, NEIGHBOUR_ROWS));
	for (size_t i = 0; i < shown; i++) {
		const struct rank *rank = &ranks.items[i];
		text_table_cell(&table, as_share(rank_total(rank), rank_total(function)).text);
		text_table_cell(&table, as_amount(report->profile, rank_total(rank)).text);
		text_table_cell(&table,
				function_table_place(&report->functions, rank->place)->function);
		add_location_cell(&table, report->profile, rank->frame);
	}
	if (shown) {
		fputs(side == CALLEES ? "\n" : "", report->out.file);
		put_text_table(&report->out, &table);
	}
	put_remainder(report, ranks.count, shown, "function");
}

static int by_total(const void *left, const void *right)
{
	const struct line_cost *a = left, *b = right;
	return COMPARE(b->total, a->total) ?: COMPARE(a->line, b->line);
}

static void put_own_lines(struct report *report, const struct scope *scope,
			  const struct rank *function)
{
	const struct profile *profile = report->profile;
	AUTO_ARRAY line_cost_list lines =
		list_line_costs(profile, scope, &report->whole_functions, function->place);
	array_sort(&lines, by_total);
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Share", COLUMN_NUMBER);
	text_table_column(&table, profile_counts_bytes(profile) ? "Size" : "Time", COLUMN_NUMBER);
	text_table_column(&table, "Self", COLUMN_NUMBER);
	text_table_column(&table, "Its lines", COLUMN_LOCATION);
	size_t shown = MIN(lines.count, report_limit(report, NEIGHBOUR_ROWS));
	struct place place = *place_table_get(&report->whole_functions, function->place);
	for (const struct line_cost *line = lines.items; line < lines.items + shown; line++) {
		text_table_cell(&table, as_share(line->total, rank_total(function)).text);
		add_amount_cell(&table, profile, line->total);
		add_amount_cell(&table, profile, line->self);
		place.line = line->line;
		AUTO_FREE char *location = place_location(&place);
		text_table_cell(&table, location);
	}
	fputc('\n', report->out.file);
	put_text_table(&report->out, &table);
	put_remainder(report, lines.count, shown, "line");
}

void put_callers(struct report *report, const struct section *section)
{
	AUTO_ARRAY rank_list found = report_find_functions(report, &section->scope);
	size_t shown = matches_to_show(report, found.count);
	if (shown)
		put_section_title(report, section);
	for (size_t i = 0; i < shown; i++) {
		put_function_heading(report, &found.items[i], section);
		put_neighbours(report, &section->scope, &found.items[i], CALLERS);
		put_neighbours(report, &section->scope, &found.items[i], CALLEES);
		if (report->profile->view.lines)
			put_own_lines(report, &section->scope, &found.items[i]);
	}
	put_remainder(report, found.count, shown, "matching function");
}
