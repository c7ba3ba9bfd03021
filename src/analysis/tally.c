#include "analysis/tally.h"

#include "base/macros.h"

static struct tallied tallied_at(const struct table *tally, uint32_t row)
{
	return (struct tallied){table_key(tally, row), *(uint64_t *)table_value(tally, row), row};
}

static int by_amount(const void *left, const void *right)
{
	const struct tallied *a = left, *b = right;
	return COMPARE(b->amount, a->amount) ?: COMPARE(a->row, b->row);
}

tallied_list tally_ranked(const struct table *tally)
{
	tallied_list ranked = {0};
	for (uint32_t row = 1; row <= table_count(tally); row++)
		array_push(&ranked, tallied_at(tally, row));
	array_sort(&ranked, by_amount);
	return ranked;
}

struct tallied tally_largest(const struct table *tally)
{
	struct tallied largest = tallied_at(tally, 1);
	for (uint32_t row = 2; row <= table_count(tally); row++)
		if (tallied_at(tally, row).amount > largest.amount)
			largest = tallied_at(tally, row);
	return largest;
}
