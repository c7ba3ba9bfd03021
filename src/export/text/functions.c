/* The hottest functions, and the callers and callees of one. */
#include "base/cleanup.h"
#include "export/text/fit.h"
#include "export/text/report.h"

#include <limits.h>
#include <string.h>

enum { FUNCTION_ROWS = 20, WAITING_ROWS = 10, MATCHES = 5, NOISE_DIVISOR = 200 };

static int by_total(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;
	return COMPARE(b->total, a->total) ?: COMPARE(a->place, b->place);
}

static int by_interest(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;
	return COMPARE(b->waited, a->waited) ?: by_total(a, b);
}

/* Where rows are scarce, a caller that matters is worth more than a leaf that hardly does. */
static void prefer_callers_to_noise(rank_list *ranks, uint64_t total)
{
	size_t hot = 0;
	while (hot < ranks->count && ranks->items[hot].self > total / NOISE_DIVISOR)
		hot++;
	if (hot < ranks->count)
		qsort(ranks->items + hot, ranks->count - hot, sizeof *ranks->items, by_interest);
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

	AUTO_ARRAY rank_list ranks = rank_functions(&report->functions, &section->scope);
	bool lesser = section->scope.state == STATE_WAITING || section->scope.thread;
	size_t shown =
		MIN(ranks.count, report_limit(report, lesser ? WAITING_ROWS : FUNCTION_ROWS));
	if (shown < ranks.count && !report_limit(report, 0))
		prefer_callers_to_noise(&ranks, section->total);
	for (size_t i = 0; i < shown; i++) {
		const struct rank *rank = &ranks.items[i];
		text_table_cell(&table, as_share(rank->self, section->total).text);
		/* Without stacks, the lines of a recursive function may count a sample twice. */
		text_table_cell(&table,
				as_share(MIN(rank->total, section->total), section->total).text);
		text_table_cell(&table, rank->self ? as_amount(profile, rank->self).text : "-");
		if (heap)
			text_table_cell(&table,
					rank->self ? as_count(rank->allocations).text : "-");
		text_table_cell(&table,
				function_table_place(&report->functions, rank->place)->function);
		add_location_cell(&table, profile, rank->hottest);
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

/* Where a neighbour is in a stack, which is leaf first. */
enum side { CALLEES = -1, CALLERS = 1 };

static rank_list rank_neighbours(struct report *report, const struct scope *scope,
				 struct function_table *whole, place_id function, enum side side)
{
	const struct profile *profile = report->profile;
	AUTO(ranking_deinit) struct ranking ranking = {.functions = &report->functions};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		uint64_t amount = scope_amount(scope, profile, entry);
		struct stack stack = catalog_stack(&profile->catalog, entry->activity.stack);
		ranking_begin_stack(&ranking);
		for (int64_t i = side == CALLEES; amount && i < stack.depth - (side == CALLERS);
		     i++)
			if (function_table_place_of(whole, stack.frames[i]) == function)
				ranking_add(&ranking, stack.frames[i + side], (struct cost){0},
					    amount);
	}
	return ranking_list(&ranking);
}

static void put_neighbours(struct report *report, const struct scope *scope,
			   struct function_table *whole, const struct rank *function,
			   enum side side)
{
	AUTO_ARRAY rank_list ranks = rank_neighbours(report, scope, whole, function->place, side);
	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Share", COLUMN_NUMBER);
	text_table_column(&table, profile_counts_bytes(report->profile) ? "Size" : "Time",
			  COLUMN_NUMBER);
	text_table_column(&table, side == CALLERS ? "Called by" : "Calls", COLUMN_FUNCTION);
	text_table_column(&table, "Location", COLUMN_LOCATION);
	size_t shown = MIN(ranks.count, report_limit(report, FUNCTION_ROWS));
	for (size_t i = 0; i < shown; i++) {
		const struct rank *rank = &ranks.items[i];
		text_table_cell(&table, as_share(rank->total, function->total).text);
		text_table_cell(&table, as_amount(report->profile, rank->total).text);
		text_table_cell(&table,
				function_table_place(&report->functions, rank->place)->function);
		add_location_cell(&table, report->profile, rank->hottest);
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
	AUTO(function_table_deinit) struct function_table whole;
	function_table_init(&whole, report->profile, 0);
	whole.grouping &= ~(unsigned)BY_LINE;
	AUTO_ARRAY rank_list ranks = rank_functions(&whole, &section->scope);
	array_sort(&ranks, by_total);

	enum match wanted = best_match(report);
	size_t count = 0, limit = MAX(report_limit(report, 0), MATCHES);
	array_for_each (rank, &ranks) {
		const char *name = function_table_place(&whole, rank->place)->function;
		if (match_of(name, report->document->report.callers) != wanted || count++ >= limit)
			continue;
		if (count == 1)
			put_section_title(report, section);
		fputc('\n', report->out.file);
		AUTO_FREE char *fitted = fit_function(name, report->out.width ?: INT_MAX);
		put_paragraph(&report->out, "%s: %s in total (%s), %s in itself", fitted,
			      as_amount(report->profile, rank->total).text,
			      as_share(rank->total, section->total).text,
			      rank->self ? as_amount(report->profile, rank->self).text : "none");
		put_neighbours(report, &section->scope, &whole, rank, CALLERS);
		put_neighbours(report, &section->scope, &whole, rank, CALLEES);
	}
	put_remainder(report, count, limit, "matching function");
}
