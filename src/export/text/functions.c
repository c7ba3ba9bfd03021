/* The hottest functions. */
#include "analysis/task_totals.h"
#include "base/cleanup.h"
#include "export/text/parts.h"

enum { FUNCTION_ROWS = 20, WAITING_ROWS = 10, NOISE_DIVISOR = 200 };

static int by_waited_and_total(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;
	int waited = self_column(RANK_WAITED);
	return COMPARE(b->amounts[waited], a->amounts[waited]) ?: by_rank_total(a, b);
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
	if (profile_counts_tasks(profile))
		text_table_column(&table, "Tasks in it", COLUMN_NUMBER);
	add_name_columns(&table, report);

	AUTO_ARRAY rank_list ranks =
		rank_functions(profile, &section->scope, &report->functions.places);
	bool lesser = !phase_set_has(section->scope.phases, PHASE_CPU) || section->scope.thread;
	size_t shown =
		MIN(ranks.count, report_limit(report, lesser ? WAITING_ROWS : FUNCTION_ROWS));
	if (profile->view.by_total)
		array_sort(&ranks, by_rank_total);
	else if (shown < ranks.count && !report_limit(report, 0))
		prefer_callers_to_noise(&ranks, section->total);
	for (size_t i = 0; i < shown; i++) {
		const struct rank *rank = &ranks.items[i];
		text_table_cell(&table, as_share(rank_self(rank), section->total).text);
		text_table_cellf(&table, "%s%s", rank->total_is_bound ? "<=" : "",
				 as_share(rank_total(rank), section->total).text);
		add_amount_cell(&table, profile, rank_self(rank));
		if (heap)
			text_table_cell(
				&table,
				rank_self(rank)
					? as_count(rank->amounts[self_column(RANK_ALLOCATIONS)])
						  .text
					: "-");
		if (profile_counts_tasks(profile))
			text_table_cell(&table,
					as_average(average_tasks(profile, rank_total(rank))).text);
		text_table_cell(&table,
				function_table_place(&report->functions, rank->place)->function);
		add_location_cell(&table, profile, rank->frame);
	}
	put_section_title(report, section);
	put_text_table(&report->out, &table);
	put_remainder(report, ranks.count, shown, row_noun(report));
}
