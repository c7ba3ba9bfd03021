/*
 * A stream without stacks has a total for each line. Their sum is a function's total only if the
 * function does not recurse, which such a stream does not say.
 */
#pragma once

#include "analysis/place.h"
#include "analysis/profile.h"

struct function_total {
	uint64_t amount;
	bool is_upper_bound; /* it is too high if the function recurses */
};

/* A new array, by place id. It adds the places of the profile's frame totals. */
struct function_total *estimate_function_totals(const struct profile *profile,
						struct place_table *places);
