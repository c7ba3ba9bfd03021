/* Sums amounts by any key, and lists the keys by their sums. */
#pragma once

#include "base/table.h"

#define EMPTY_TALLY TABLE_OF(uint64_t)

struct tallied {
	const void *key; /* lives as long as the tally */
	uint64_t amount;
	uint32_t row;
};

typedef ARRAY(struct tallied) tallied_list;

static inline void tally_add(struct table *tally, const void *key, size_t size, uint64_t amount)
{
	*(uint64_t *)table_at(tally, key, size) += amount;
}

/* The largest first; among equals, the first that was added. */
tallied_list tally_ranked(const struct table *tally);
/* The first of those. The tally must not be empty. */
struct tallied tally_largest(const struct table *tally);
