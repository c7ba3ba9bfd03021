/*
 * The sampled blocks that are not yet freed, in a lock-free hash table. A counting filter, with one
 * count for each 256-byte zone of addresses, rules out almost any other block with one load.
 * Adjacent zones have adjacent counts, so that load usually hits the cache.
 */
#pragma once

#include "heap/shim/shim.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct sampled_block {
	_Atomic(void *) address;
	uint64_t ticket; /* of the message that announced it */
};

/* Zones that are 16 MiB apart are counted together. */
extern INTERNAL _Atomic uint8_t zone_counts[UINT16_MAX + 1];

static inline _Atomic uint8_t *zone_count_of(const void *address)
{
	return &zone_counts[(uint16_t)((uintptr_t)address >> 8)];
}

static inline bool blocks_may_hold(const void *address)
{
	return atomic_load_explicit(zone_count_of(address), memory_order_relaxed);
}

/* Returns the new entry, or NULL if its bucket is full. */
struct sampled_block *blocks_add(void *address);
/* Returns false if the block is not there. */
bool blocks_remove(const void *address, uint64_t *ticket);
