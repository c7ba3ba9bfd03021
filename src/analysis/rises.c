#include "analysis/rises.h"

#include "analysis/function_table.h"
#include "analysis/tally.h"
#include "analysis/trend.h"
#include "base/cleanup.h"
#include "base/clock.h"

/* Nearly every program grows for its first moments. */
#define SHORTEST_RANGE_USEC (1500 * USEC_PER_MSEC)

/* A row of the history. */
struct chain_row {
	chain_id chain;
	const struct period_key *key;
	const struct period_sums *sums;
};

typedef ARRAY(struct chain_row) chain_row_list;

static int by_chain(const void *left, const void *right)
{
	const struct chain_row *a = left, *b = right;
	return COMPARE(a->chain, b->chain) ?: COMPARE(a->sums, b->sums);
}

static chain_row_list list_by_chain(struct function_table *functions, const struct table *periods)
{
	chain_row_list rows = {0};
	for (uint32_t row = 1; row <= table_count(periods); row++) {
		const struct period_key *key = table_key(periods, row);
		array_push(&rows, (struct chain_row){function_table_chain_of(functions, key->stack),
						     key, table_value(periods, row)});
	}
	array_sort(&rows, by_chain);
	return rows;
}

/* Of one chain's stacks, the one that kept most during the rise. */
static stack_id main_stack(const struct chain_row *rows, size_t count, size_t first_period)
{
	AUTO(table_deinit) struct table kept = EMPTY_TALLY;
	for (const struct chain_row *row = rows; row < rows + count; row++)
		tally_add(&kept, &row->key->stack, sizeof row->key->stack,
			  row->key->period >= first_period ? (uint64_t)row->sums->kept.bytes : 0);
	return *(const stack_id *)tally_largest(&kept).key;
}

/* Separate recordings may have run at different times, so their rates do not add up. */
static void add_rise(struct profile *profile, struct function_table *functions, struct rise rise)
{
	array_for_each (known, &profile->rises) {
		if (function_table_chain_of(functions, known->stack) !=
		    function_table_chain_of(functions, rise.stack))
			continue;
		if (rise.bytes_per_second > known->bytes_per_second)
			*known = rise;
		return;
	}
	array_push(&profile->rises, rise);
}

static int by_rate(const void *left, const void *right)
{
	const struct rise *a = left, *b = right;
	return COMPARE(b->bytes_per_second, a->bytes_per_second) ?: COMPARE(a->stack, b->stack);
}

void find_rises(struct profile *profile, struct heap_history *history, int64_t end_usec)
{
	int64_t from_usec = profile->view.from_usec;
	int64_t length_usec = MIN(end_usec, profile->view.to_usec) - from_usec;
	if (length_usec < SHORTEST_RANGE_USEC || !table_count(&history->periods))
		return;
	heap_history_reach(history, end_usec);
	int64_t period_usec = INT64_C(1) << history->shift;

	AUTO(function_table_deinit) struct function_table functions;
	function_table_init(&functions, profile, WITHOUT_LINES);
	AUTO_ARRAY chain_row_list rows = list_by_chain(&functions, &history->periods);
	for (size_t first = 0, next = 0; first < rows.count; first = next) {
		struct period_sums sums[MOST_PERIODS] = {0};
		for (; next < rows.count && rows.items[next].chain == rows.items[first].chain;
		     next++)
			period_sums_add(&sums[rows.items[next].key->period], rows.items[next].sums);
		struct trend trend =
			judge_trend(sums, (size_t)(length_usec / period_usec), (double)period_usec);
		if (trend.bytes_per_period <= 0)
			continue;
		struct rise rise = {
			main_stack(&rows.items[first], next - first, trend.first_period),
			from_usec + (int64_t)trend.first_period * period_usec,
			trend.bytes_per_period * USEC_PER_SEC / (double)period_usec,
		};
		add_rise(profile, &functions, rise);
	}
	array_sort(&profile->rises, by_rate);
}
