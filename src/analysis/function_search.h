/* Finds the functions that the FUNC of --callers, --source and --longest stands for. */
#pragma once

#include "analysis/profile_ranking.h"

/*
 * Those with this name; if there is none, those that have it after a scope, as `Cart.add` has
 * `add`, the user's own first; and failing that, those whose names contain it.
 * `orders/views.py:index` also names the end of the path. They come by total, and `places` must not
 * tell lines apart.
 */
rank_list find_functions(const struct profile *profile, const struct scope *scope,
			 struct place_table *places, const char *wanted);
