/* Ranges of addresses, each with a value: add them all, sort once, then search. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

struct span {
	uint64_t start;
	uint64_t end;
	uint64_t value;
	uint64_t furthest_end; /* of this span and all before it */
};

/* All zeros is empty. */
struct spans {
	ARRAY(struct span) list;
};

void spans_deinit(struct spans *spans);

/* Leaves an empty range out. Returns false once there are more than any real file holds. */
bool spans_add(struct spans *spans, uint64_t start, uint64_t end, uint64_t value);
void spans_sort(struct spans *spans);

/* The span that contains the address, or NULL. The latest start wins, then the highest value. */
const struct span *spans_find(const struct spans *spans, uint64_t address);
