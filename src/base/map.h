/*
 * A hash map from an integer to a pointer, with removal. All zeros is an empty map. For other kinds
 * of key, and for values stored inline, see table.h.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_slot {
	uint64_t key;
	void *value; /* NULL where the slot is free */
};

struct map {
	struct map_slot *slots;
	size_t slot_count;
	size_t count;
};

/* Does not free the values. */
void map_deinit(struct map *map);

void *map_get(const struct map *map, uint64_t key);
/* Adds or replaces; the value must not be NULL. */
void map_put(struct map *map, uint64_t key, void *value);
/* Returns the value that was removed, if any. */
void *map_remove(struct map *map, uint64_t key);

/* Declares `slot` as each used slot in turn. The map must not change meanwhile. */
#define map_for_each(slot, map)                                                                    \
	for (struct map_slot * (slot) = map_next(map, NULL); (slot); (slot) = map_next(map, slot))

struct map_slot *map_next(const struct map *map, const struct map_slot *previous);
