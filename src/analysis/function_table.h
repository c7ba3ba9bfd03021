/*
 * A profile as most formats want it: frames merged into functions, stacks into chains of them,
 * and entries into rows that carry the view's metric.
 */
#pragma once

#include "analysis/place.h"
#include "analysis/profile.h"

/* Dense from 1. */
typedef uint32_t chain_id;

/* Leaf first. A stack that was truncated ends in a place named TRUNCATED_NAME. */
struct call_chain {
	const place_id *places;
	uint32_t depth;
};

/* What rows are grouped by, besides the threads and lines that the view asks for. */
enum grouping {
	BY_LINE = 1,
	BY_THREAD = 2,
	BY_PROCESS = 4,
	BY_ALLOCATOR = 8,
	WITHOUT_LINES = 16, /* even if the view asks for them */
};

/* A member that the rows are not grouped by is 0. The cost is never 0. */
struct row {
	thread_id thread;
	int32_t pid;
	string_id allocator;
	chain_id chain;
	struct cost cost;
};

struct function_table {
	const struct profile *profile;
	unsigned grouping;
	struct place_table places;
	struct interner chains;
	chain_id *stack_chains;
};

typedef ARRAY(struct row) row_list;

void function_table_init(struct function_table *functions, const struct profile *profile,
			 unsigned grouping);
void function_table_deinit(struct function_table *functions);

/* These two add the places and chains that they meet. */
chain_id function_table_chain_of(struct function_table *functions, stack_id id);
/* In order of thread, then costliest first. */
row_list function_table_rows(struct function_table *functions);

static inline const struct place *function_table_place(const struct function_table *functions,
						       place_id id)
{
	return place_table_get(&functions->places, id);
}

static inline struct call_chain function_table_chain(const struct function_table *functions,
						     chain_id id)
{
	const struct interned *key = interner_get(&functions->chains, id);
	return (struct call_chain){key->bytes, (uint32_t)(key->size / sizeof(place_id))};
}

/* A cost as a plain number: bytes, or samples of the profile's interval. */
uint64_t function_table_weight(const struct function_table *functions, struct cost cost);
