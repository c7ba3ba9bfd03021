/*
 * A profile as most formats want it: frames merged into functions, stacks into chains of them,
 * and entries into rows that carry the view's metric.
 */
#pragma once

#include "analysis/place.h"
#include "analysis/profile.h"

/* Dense from 1. */
typedef uint32_t place_id;
typedef uint32_t chain_id;

/* Leaf first. A stack that was truncated ends in a place named TRUNCATED_NAME. */
struct chain {
	const place_id *places;
	uint32_t depth;
};

#define TRUNCATED_NAME "[truncated]"

/* What to tell apart, besides the threads and lines that the view asks for. */
enum grouping {
	BY_LINE = 1,
	BY_THREAD = 2,
	BY_PROCESS = 4,
	BY_ALLOCATOR = 8,
};

/* What is not told apart is 0. The cost is never 0. */
struct row {
	thread_id thread;
	int32_t pid;
	string_id allocator;
	chain_id chain;
	struct cost cost;
};

struct digest {
	const struct profile *profile;
	unsigned grouping;
	struct table places;
	struct interner chains;
	place_id *frame_places;
	chain_id *stack_chains;
};

typedef ARRAY(struct row) row_list;

void digest_init(struct digest *digest, const struct profile *profile, unsigned grouping);
void digest_deinit(struct digest *digest);

/* Places and chains come into being as these three meet them. */
place_id digest_place_of(struct digest *digest, frame_id id);
chain_id digest_chain_of(struct digest *digest, stack_id id);
/* In order of thread, then costliest first. */
row_list digest_rows(struct digest *digest);

static inline const struct place *digest_place(const struct digest *digest, place_id id)
{
	return table_value(&digest->places, id);
}

static inline struct chain digest_chain(const struct digest *digest, chain_id id)
{
	const struct interned *key = interner_get(&digest->chains, id);
	return (struct chain){key->bytes, (uint32_t)(key->size / sizeof(place_id))};
}

/* A cost as a plain number: bytes, or samples of the profile's interval. */
uint64_t digest_weight(const struct digest *digest, struct cost cost);
