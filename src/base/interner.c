#include "base/interner.h"

#include "base/alloc.h"
#include "base/hash.h"

#include <string.h>

enum { FIRST_SLOTS = 16, FIRST_BLOCK_SIZE = 512, BLOCK_DOUBLINGS = 7 };

/* The slot that holds this key, or else the free one where it belongs. */
static uint32_t *find_slot(const struct interner *interner, const void *bytes, size_t size,
			   uint32_t hash)
{
	for (size_t index = hash;; index++) {
		uint32_t *slot = &interner->slots[index & (interner->slot_count - 1)];
		if (!*slot)
			return slot;
		const struct interned *key = interner_get(interner, *slot);
		if (key->hash == hash && key->size == size &&
		    (size == 0 || memcmp(key->bytes, bytes, size) == 0))
			return slot;
	}
}

static void grow_slots(struct interner *interner)
{
	free(interner->slots);
	interner->slot_count = MAX(interner->slot_count * 2, FIRST_SLOTS);
	interner->slots = xcalloc(interner->slot_count, sizeof *interner->slots);
	for (uint32_t id = 1; id <= interner_count(interner); id++) {
		const struct interned *key = interner_get(interner, id);
		*find_slot(interner, key->bytes, key->size, key->hash) = id;
	}
}

static const void *keep(struct interner *interner, const void *bytes, size_t size)
{
	size_t padded = roundup(size + 1, sizeof(uint64_t));
	if (padded > interner->unused_size) {
		size_t usual = (size_t)FIRST_BLOCK_SIZE
			       << MIN(interner->blocks.count, BLOCK_DOUBLINGS);
		interner->unused_size = MAX(padded, usual);
		interner->unused = xcalloc(interner->unused_size, 1);
		array_push(&interner->blocks, interner->unused);
	}
	char *copy = interner->unused;
	interner->unused += padded;
	interner->unused_size -= padded;
	return size > 0 ? memcpy(copy, bytes, size) : copy;
}

void interner_deinit(struct interner *interner)
{
	array_for_each (block, &interner->blocks)
		free(*block);
	array_deinit(&interner->blocks);
	array_deinit(&interner->keys);
	free(interner->slots);
	*interner = (struct interner){0};
}

uint32_t interner_add(struct interner *interner, const void *bytes, size_t size)
{
	if (interner->keys.count * 2 >= interner->slot_count)
		grow_slots(interner);
	uint32_t hash = (uint32_t)hash_bytes(bytes, size);
	uint32_t *slot = find_slot(interner, bytes, size, hash);
	if (!*slot) {
		struct interned key = {keep(interner, bytes, size), (uint32_t)size, hash};
		array_push(&interner->keys, key);
		*slot = interner_count(interner);
	}
	return *slot;
}

uint32_t interner_find(const struct interner *interner, const void *bytes, size_t size)
{
	return interner->slots
		       ? *find_slot(interner, bytes, size, (uint32_t)hash_bytes(bytes, size))
		       : 0;
}
