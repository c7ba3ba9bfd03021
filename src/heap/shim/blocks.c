#include "heap/shim/blocks.h"

_Atomic uint16_t bucket_masks[BUCKET_COUNT];

/* Place comes first, so that the pages of the later places stay untouched until they are needed. */
static struct block blocks[BUCKET_PLACES][BUCKET_COUNT];

struct block *blocks_add(void *address)
{
	size_t bucket = bucket_of(address);
	for (unsigned place = 0; place < BUCKET_PLACES; place++) {
		if (atomic_fetch_or(&bucket_masks[bucket], 1u << place) >> place & 1)
			continue;
		blocks[place][bucket].address = address;
		return &blocks[place][bucket];
	}
	return NULL;
}

bool blocks_remove(const void *address, uint64_t *ticket)
{
	size_t bucket = bucket_of(address);
	for (unsigned mask = bucket_masks[bucket]; address && mask; mask &= mask - 1) {
		int place = __builtin_ctz(mask);
		struct block *block = &blocks[place][bucket];
		if (block->address == address) {
			*ticket = block->ticket;
			block->address = NULL;
			atomic_fetch_and(&bucket_masks[bucket], ~(1u << place));
			return true;
		}
	}
	return false;
}
