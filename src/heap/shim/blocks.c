#include "heap/shim/blocks.h"

enum { BUCKET_BITS = 16, BUCKET_COUNT = 1 << BUCKET_BITS, BUCKET_SLOTS = 16 };

_Atomic uint8_t zone_counts[UINT16_MAX + 1];

static _Atomic uint16_t bucket_masks[BUCKET_COUNT]; /* a bit for each slot in use */

/* The slot is the first index, so the pages of later slots stay untouched until needed. */
static struct sampled_block blocks[BUCKET_SLOTS][BUCKET_COUNT];

static size_t bucket_of(const void *address)
{
	return (uintptr_t)address * 0x9e3779b97f4a7c15u >> (64 - BUCKET_BITS);
}

/* The count saturates: at UINT8_MAX its true value is unknown, so it never falls again. */
static void change_zone_count(const void *address, int change)
{
	_Atomic uint8_t *count = zone_count_of(address);
	uint8_t old = *count;
	while (old < UINT8_MAX && !atomic_compare_exchange_weak(count, &old, old + change))
		continue;
}

struct sampled_block *blocks_add(void *address)
{
	size_t bucket = bucket_of(address);
	for (unsigned slot = 0; slot < BUCKET_SLOTS; slot++) {
		if (atomic_fetch_or(&bucket_masks[bucket], 1u << slot) >> slot & 1)
			continue;
		blocks[slot][bucket].address = address;
		change_zone_count(address, 1);
		return &blocks[slot][bucket];
	}
	return NULL;
}

bool blocks_remove(const void *address, uint64_t *ticket)
{
	size_t bucket = bucket_of(address);
	for (unsigned mask = bucket_masks[bucket]; address && mask; mask &= mask - 1) {
		int slot = __builtin_ctz(mask);
		struct sampled_block *block = &blocks[slot][bucket];
		if (block->address == address) {
			*ticket = block->ticket;
			block->address = NULL;
			atomic_fetch_and(&bucket_masks[bucket], ~(1u << slot));
			change_zone_count(address, -1);
			return true;
		}
	}
	return false;
}
