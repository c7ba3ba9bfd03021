/* Finds which of many small values in a target have changed, by reading whole pages in turn. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "target/memory.h"

struct watched_page;

/* All zeros is empty. */
struct memory_watch {
	struct map by_page;
	ARRAY(struct watched_page *) pages;
	size_t next_page;
};

/* Leaves it empty. */
void memory_watch_deinit(struct memory_watch *watch);

/* `size` is at most 8. The first scan that reaches a value only notes it. */
void memory_watch_add(struct memory_watch *watch, uint64_t address, size_t size, void *owner);
void memory_watch_remove(struct memory_watch *watch, uint64_t address, const void *owner);

typedef ARRAY(void *) watch_owner_list;

/* Reads the next pages, and returns the owners of values that differ from the scan before. */
watch_owner_list memory_watch_scan(struct memory_watch *watch, const struct memory *memory,
				   size_t most_pages);
