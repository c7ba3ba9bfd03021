#include "record/account/deadlocks.h"

#include "base/cleanup.h"
#include "base/map.h"

/* Returns whether it has freed any. */
static bool free_those_behind_free_threads(const wait_edge_list *edges, struct map *stuck)
{
	size_t before = stuck->count;
	array_for_each (edge, edges)
		if (!map_get(stuck, (uint64_t)edge->holder))
			map_remove(stuck, (uint64_t)edge->waiter);
	return stuck->count < before;
}

/* Those only queue behind a cycle. Returns whether it has dropped any. */
static bool drop_those_that_nobody_awaits(const wait_edge_list *edges, struct map *stuck)
{
	AUTO(map_deinit) struct map awaited = {0};
	size_t before = stuck->count;
	array_for_each (edge, edges)
		if (map_get(stuck, (uint64_t)edge->waiter))
			map_put(&awaited, (uint64_t)edge->holder, edge);
	array_for_each (edge, edges)
		if (!map_get(&awaited, (uint64_t)edge->waiter))
			map_remove(stuck, (uint64_t)edge->waiter);
	return stuck->count < before;
}

void mark_deadlocks(wait_edge_list *edges)
{
	AUTO(map_deinit) struct map stuck = {0};
	array_for_each (edge, edges)
		map_put(&stuck, (uint64_t)edge->waiter, edge);
	while (free_those_behind_free_threads(edges, &stuck))
		continue;
	while (drop_those_that_nobody_awaits(edges, &stuck))
		continue;
	array_for_each (edge, edges)
		edge->is_deadlocked = map_get(&stuck, (uint64_t)edge->waiter) != NULL;
}
