#include "base/map.h"

#include "base/alloc.h"

enum { FIRST_SLOTS = 16 };

static size_t home_of(const struct map *map, uint64_t key)
{
	return (size_t)((key * 0x9e3779b97f4a7c15u) >> (64 - __builtin_ctzl(map->slot_count)));
}

/* The slot that holds this key, or else the free one where it belongs. */
static struct map_slot *find_slot(const struct map *map, uint64_t key)
{
	for (size_t index = home_of(map, key);; index++) {
		struct map_slot *slot = &map->slots[index & (map->slot_count - 1)];
		if (!slot->value || slot->key == key)
			return slot;
	}
}

static void grow(struct map *map)
{
	struct map larger = {.slot_count = MAX(map->slot_count * 2, FIRST_SLOTS)};
	larger.slots = xcalloc(larger.slot_count, sizeof *larger.slots);
	larger.count = map->count;
	map_for_each (slot, map)
		*find_slot(&larger, slot->key) = *slot;
	free(map->slots);
	*map = larger;
}

void map_deinit(struct map *map)
{
	free(map->slots);
	*map = (struct map){0};
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->slots ? find_slot(map, key)->value : NULL;
}

void map_put(struct map *map, uint64_t key, void *value)
{
	if (map->count * 2 >= map->slot_count)
		grow(map);
	struct map_slot *slot = find_slot(map, key);
	map->count += !slot->value;
	*slot = (struct map_slot){key, value};
}

void *map_remove(struct map *map, uint64_t key)
{
	void *value = map_get(map, key);
	if (!value)
		return NULL;

	/* Backward-shift deletion: move up each later entry that the hole would cut off. */
	size_t mask = map->slot_count - 1;
	size_t hole = (size_t)(find_slot(map, key) - map->slots);
	for (size_t next = (hole + 1) & mask; map->slots[next].value; next = (next + 1) & mask) {
		size_t home = home_of(map, map->slots[next].key);
		if (((next - home) & mask) >= ((next - hole) & mask)) {
			map->slots[hole] = map->slots[next];
			hole = next;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
	return value;
}

struct map_slot *map_next(const struct map *map, const struct map_slot *previous)
{
	size_t index = previous ? (size_t)(previous - map->slots) + 1 : 0;
	for (; index < map->slot_count; index++)
		if (map->slots[index].value)
			return &map->slots[index];
	return NULL;
}
