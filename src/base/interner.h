/*
 * Gives each distinct run of bytes a dense id, from 1 in order of arrival. Keys are compared
 * whole, never by hash alone. All zeros is an empty interner.
 */
#pragma once

#include "base/array.h"

#include <stdint.h>

struct interned {
	const void *bytes; /* never moves; 8-byte aligned, with a NUL after it */
	uint32_t size;
	uint32_t hash;
};

struct interner {
	ARRAY(struct interned) keys;
	uint32_t *slots; /* open addressing: ids, 0 where free */
	size_t slot_count;
	ARRAY(char *) blocks;
	char *unused; /* the rest of the newest block */
	size_t unused_size;
};

void interner_deinit(struct interner *interner);

/* A struct used as a key must have no padding. */
uint32_t interner_add(struct interner *interner, const void *bytes, size_t size);
/* Returns 0 for a key that was never added. */
uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size);

/* Ids run from 1 to this. */
static inline uint32_t interner_count(const struct interner *interner)
{
	return (uint32_t)interner->keys.count;
}

static inline const struct interned *interner_get(const struct interner *interner, uint32_t id)
{
	return &interner->keys.items[id - 1];
}
