#include "target/memory_watch.h"

#include "base/alloc.h"
#include "base/macros.h"

#include <stdlib.h>
#include <string.h>

/* No machine has smaller pages, so all of one can be read if any of it can. */
enum { PAGE = 4096, PAGES_PER_READ = 16 };

struct watched_value {
	void *owner;
	uint64_t bytes;
	uint16_t offset, size;
	bool was_read;
};

struct watched_page {
	uint64_t address;
	size_t index; /* among the pages */
	ARRAY(struct watched_value) values;
};

static void page_destroy(struct watched_page *page)
{
	array_deinit(&page->values);
	free(page);
}

void memory_watch_deinit(struct memory_watch *watch)
{
	array_for_each (page, &watch->pages)
		page_destroy(*page);
	array_deinit(&watch->pages);
	map_deinit(&watch->by_page);
	*watch = (struct memory_watch){0};
}

void memory_watch_add(struct memory_watch *watch, uint64_t address, size_t size, void *owner)
{
	uint16_t offset = address % PAGE;
	struct watched_page *page = map_get(&watch->by_page, address - offset);
	if (!page) {
		page = xcalloc(1, sizeof *page);
		page->address = address - offset;
		page->index = watch->pages.count;
		map_put(&watch->by_page, page->address, page);
		array_push(&watch->pages, page);
	}
	array_push(&page->values,
		   (struct watched_value){.owner = owner,
					  .offset = offset,
					  .size = (uint16_t)MIN(size, (size_t)PAGE - offset)});
}

void memory_watch_remove(struct memory_watch *watch, uint64_t address, const void *owner)
{
	struct watched_page *page = map_get(&watch->by_page, address - address % PAGE);
	for (size_t i = page->values.count; i-- > 0;)
		if (page->values.items[i].owner == owner)
			array_swap_remove(&page->values, i);
	if (page->values.count > 0)
		return;
	watch->pages.items[watch->pages.count - 1]->index = page->index;
	array_swap_remove(&watch->pages, page->index);
	page_destroy(map_remove(&watch->by_page, page->address));
}

static void compare(struct watched_page *page, const uint8_t *copy, watch_owner_list *changed)
{
	array_for_each (value, &page->values) {
		uint64_t bytes = 0;
		memcpy(&bytes, copy + value->offset, value->size);
		if (value->was_read && bytes != value->bytes)
			array_push(changed, value->owner);
		value->bytes = bytes;
		value->was_read = true;
	}
}

/* Returns how many pages it has dealt with, which includes the first that cannot be read. */
static size_t scan_pages(struct watched_page **pages, size_t count, const struct memory *memory,
			 watch_owner_list *changed)
{
	uint8_t copies[PAGES_PER_READ][PAGE];
	struct memory_range ranges[PAGES_PER_READ];
	for (size_t i = 0; i < count; i++)
		ranges[i] = (struct memory_range){pages[i]->address, copies[i], PAGE};
	size_t read = memory->read(memory, ranges, count) / PAGE;
	for (size_t i = 0; i < read; i++)
		compare(pages[i], copies[i], changed);
	return MIN(read + 1, count);
}

watch_owner_list memory_watch_scan(struct memory_watch *watch, const struct memory *memory,
				   size_t most_pages)
{
	watch_owner_list changed = {0};
	for (size_t left = MIN(most_pages, watch->pages.count); left > 0;) {
		size_t first = watch->next_page % watch->pages.count;
		size_t count = MIN(MIN(left, PAGES_PER_READ), watch->pages.count - first);
		size_t done = scan_pages(&watch->pages.items[first], count, memory, &changed);
		watch->next_page = first + done;
		left -= done;
	}
	return changed;
}
