/*
 * The sampled blocks that are not yet freed: a hash table without locks. Each bucket has a mask
 * of its places in use, so that for almost any other block one load gives the answer.
 */
#pragma once

#include "heap/shim/shim.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { BUCKET_BITS = 16, BUCKET_COUNT = 1 << BUCKET_BITS, BUCKET_PLACES = 16 };

struct block {
	_Atomic(void *) address;
	uint64_t ticket; /* of the message that announced it */
};

extern INTERNAL _Atomic uint16_t bucket_masks[BUCKET_COUNT];

static inline size_t bucket_of(const void *address)
{
	return (uintptr_t)address * 0x9e3779b97f4a7c15u >> (64 - BUCKET_BITS);
}

static inline bool blocks_may_hold(const void *address)
{
	return atomic_load_explicit(&bucket_masks[bucket_of(address)], memory_order_relaxed);
}

/* Returns the new entry, or NULL if its bucket is full. */
struct block *blocks_add(void *address);
/* Returns false if the block is not there. */
bool blocks_remove(const void *address, uint64_t *ticket);
