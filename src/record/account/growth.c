#include "record/account/growth.h"

#include "base/macros.h"

#include <stdlib.h>

uint64_t growth_take_share(uint64_t *bytes_left, uint64_t *weight_left, uint64_t weight)
{
	uint64_t share = (uint64_t)((__uint128_t)*bytes_left * weight / MAX(*weight_left, 1));
	*bytes_left -= share;
	*weight_left -= weight;
	return share;
}

/* 1 if they are equal, and more the further they are apart. */
static double ratio(uint64_t a, uint64_t b)
{
	return (double)MAX(a, b) / (double)MIN(a, b);
}

static int compare_closeness(const void *left, const void *right, void *huge_faults)
{
	const struct fault_share *a = left, *b = right;
	uint64_t goal = *(const uint64_t *)huge_faults;
	return COMPARE(ratio(a->faults, goal), ratio(b->faults, goal));
}

/*
 * A huge page counts as one fault like any other. What small pages cannot explain tells how many
 * there were, and they go to the threads whose own count of faults is closest to that.
 */
void growth_divide(const struct resident_rise *rise, struct fault_share *shares, size_t count)
{
	uint64_t faults = 0;
	for (size_t i = 0; i < count; i++)
		faults += shares[i].faults;
	uint64_t unexplained = rise->bytes - MIN(rise->bytes, faults * rise->page_bytes);
	uint64_t extra = rise->huge_page_bytes - rise->page_bytes;
	uint64_t huge_faults = (MIN(unexplained, rise->anonymous_bytes) + extra / 2) / extra;
	if (huge_faults > 0 && count > 1)
		qsort_r(shares, count, sizeof *shares, compare_closeness, &huge_faults);

	uint64_t bytes_left = rise->bytes;
	uint64_t weight_left = faults * rise->page_bytes + MIN(huge_faults, faults) * extra;
	for (size_t i = 0; i < count; i++) {
		uint64_t huge = MIN(huge_faults, shares[i].faults);
		huge_faults -= huge;
		uint64_t weight = shares[i].faults * rise->page_bytes + huge * extra;
		shares[i].bytes = growth_take_share(&bytes_left, &weight_left, weight);
	}
}
