/* What sampled heap blocks stand for. */
#pragma once

#include "analysis/profile.h"

#include <math.h>

/* It has no padding. */
struct heap_site {
	thread_id thread;
	stack_id stack;
	string_id allocator;
};

struct heap_amount {
	uint64_t bytes;
	double objects;
	double variance;
};

/* Of a block that is sampled with a chance of size / bytes. */
static inline struct heap_amount heap_amount_of(uint64_t size, uint64_t bytes)
{
	return (struct heap_amount){bytes, (double)bytes / (double)MAX(size, 1),
				    (double)bytes * (double)(bytes - MIN(size, bytes))};
}

static inline void heap_amount_add(struct heap_amount *sum, struct heap_amount amount)
{
	sum->bytes += amount.bytes;
	sum->objects += amount.objects;
	sum->variance += amount.variance;
}

static inline struct cost heap_amount_cost(struct heap_amount amount)
{
	if (!amount.bytes)
		return (struct cost){0};
	return (struct cost){amount.bytes, (uint64_t)llround(fmax(amount.objects, 1)),
			     fmax(amount.variance, 0)};
}
