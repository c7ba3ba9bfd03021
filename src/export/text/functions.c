/* The hottest functions, and the callers and callees of one. */
#include "base/cleanup.h"
#include "export/text/fit.h"
#include "export/text/parts.h"

#include <limits.h>
#include <string.h>

enum { FUNCTION_ROWS = 20, WAITING_ROWS = 10, MATCHES = 5, NOISE_DIVISOR = 200 };

static int by_total(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;
	return COMPARE(rank_total(b), rank_total(a)) ?: COMPARE(a->place, b->place);
}

static int by_waited_and_total(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;
	int waited = self_column(RANK_WAITED);
	return COMPARE(b->amounts[waited], a->amounts[waited]) ?: by_total(a, b);
}

/*
 * When the table is cut short, functions with little self cost are ordered by wait and total, so
 * that costly callers are shown before trivial leaves.
 */
static void prefer_callers_to_noise(rank_list *ranks, uint64_t total)
{
	size_t hot = 0;
	while (hot < ranks->count && rank_self(&ranks->items[hot]) > total / NOISE_DIVISOR)
		hot++;
	if (hot < ranks->count)
		qsort(ranks->items + hot, ranks->count - hot, sizeof *ranks->items,
		      by_waited_and_total);
}

void put_functions(struct report *report, const struct section *section)
{
	const struct profile *profile = report->profile;
	bool heap = metric_is_heap(profile->view.metric);
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Self", COLUMN_NUMBER);
	text_table_column(&table, "Total", COLUMN_NUMBER);
	text_table_column(&table, profile_counts_bytes(profile) ? "Self size" : "Self time",
			  COLUMN_NUMBER);
	if (heap)
		text_table_column(&table, "Blocks", COLUMN_NUMBER);
	text_table_column(&table, "Function", COLUMN_FUNCTION);
	text_table_column(&table, "Location", COLUMN_LOCATION);

	AUTO_ARRAY rank_list ranks =
		rank_functions(profile, &section->scope, &report->functions.places);
	bool lesser = !phase_set_has(section->scope.phases, PHASE_CPU) || section->scope.thread;
	size_t shown =
		MIN(ranks.count, report_limit(report, lesser ? WAITING_ROWS : FUNCTION_ROWS));
	if (shown < ranks.count && !report_limit(report, 0))
		prefer_callers_to_noise(&ranks, section->total);
	for (size_t i = 0; i < shown; i++) {
		const struct rank *rank = &ranks.items[i];
		text_table_cell(&table, as_share(rank_self(rank), section->total).text);
		/* Without stacks, the lines of a recursive function may count a sample twice. */
		text_table_cell(
			&table,
			as_share(MIN(rank_total(rank), section->total), section->total).text);
		text_table_cell(&table,
				rank_self(rank) ? as_amount(profile, rank_self(rank)).text : "-");
		if (heap)
			text_table_cell(
				&table,
				rank_self(rank)
					? as_count(rank->amounts[self_column(RANK_ALLOCATIONS)])
						  .text
					: "-");
		text_table_cell(&table,
				function_table_place(&report->functions, rank->place)->function);
		add_location_cell(&table, profile, rank->frame);
	}
	put_section_title(report, section);
	put_text_table(&report->out, &table);
	put_remainder(report, ranks.count, shown, profile->view.lines ? "line" : "function");
}

enum match { MATCH_NONE, MATCH_PART, MATCH_NAME };

/* A whole name may lack the parameters that a demangled one has. */
static enum match match_of(const char *function, const char *wanted)
{
	const char *found = strstr(function, wanted);
	if (!found)
		return MATCH_NONE;
	char after = found[strlen(wanted)];
	return found == function && (!after || after == '(') ? MATCH_NAME : MATCH_PART;
}

static enum match best_match(const struct report *report)
{
	const struct catalog *catalog = &report->profile->catalog;
	enum match best = MATCH_NONE;
	for (frame_id id = 1; id <= interner_count(&catalog->frames); id++)
		best = MAX(best, match_of(place_of_frame(catalog, id, false).function,
					  report->document->report.callers));
	return best;
}

bool callers_match(const struct report *report)
{
	return best_match(report) != MATCH_NONE;
}

static void put_neighbours(struct report *report, const struct scope *scope,
			   struct place_table *whole, const struct rank *function,
			   enum neighbour side)
{
	AUTO_ARRAY rank_list ranks = rank_neighbours(
		report->profile, scope, &report->functions.places, whole, function->place, side);
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Share", COLUMN_NUMBER);
	text_table_column(&table, profile_counts_bytes(report->profile) ? "Size" : "Time",
			  COLUMN_NUMBER);
	text_table_column(&table, side == CALLERS ? "Called by" : "Calls", COLUMN_FUNCTION);
	text_table_column(&table, "Location", COLUMN_LOCATION);
	size_t shown = MIN(ranks.count, report_limit(report, FUNCTION_ROWS));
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

void put_callers(struct report *report, const struct section *section)
{
	/* --lines tells the callers' lines apart, but the function stays whole. */
	AUTO(place_table_deinit) struct place_table whole;
	place_table_init(&whole, &report->profile->catalog, false);
	AUTO_ARRAY rank_list ranks = rank_functions(report->profile, &section->scope, &whole);
	array_sort(&ranks, by_total);

	enum match wanted = best_match(report);
	size_t count = 0, limit = MAX(report_limit(report, 0), MATCHES);
	array_for_each (rank, &ranks) {
		const char *name = place_table_get(&whole, rank->place)->function;
		if (match_of(name, report->document->report.callers) != wanted || count++ >= limit)
			continue;
		if (count == 1)
			put_section_title(report, section);
		fputc('\n', report->out.file);
		AUTO_FREE char *fitted = fit_function(name, report->out.width ?: INT_MAX);
		put_paragraph(&report->out, "%s: %s in total (%s), %s in itself", fitted,
			      as_amount(report->profile, rank_total(rank)).text,
			      as_share(rank_total(rank), section->total).text,
			      rank_self(rank) ? as_amount(report->profile, rank_self(rank)).text
					      : "none");
		put_neighbours(report, &section->scope, &whole, rank, CALLERS);
		put_neighbours(report, &section->scope, &whole, rank, CALLEES);
	}
	put_remainder(report, count, limit, "matching function");
}
