#include "runtime/python/snapshot.h"

#include "base/macros.h"

#include <string.h>

enum {
	/* No page is smaller, so each of these is readable whole or not at all. */
	PAGE_BYTES = 4096,
	GRAIN_BYTES = 256,
	IDLE_LIMIT = 8, /* a miss costs about as much as fetching a span this many times */
	SPAN_LIMIT = 4096,
};

void snapshot_deinit(struct snapshot *snapshot)
{
	array_deinit(&snapshot->bytes);
	array_deinit(&snapshot->ranges);
}

/* The index of the page's span, or of the place where it belongs. */
static size_t find_span(const struct snapshot *snapshot, uint64_t page)
{
	const read_plan *plan = snapshot->plan;
	if (snapshot->latest < plan->count && plan->items[snapshot->latest].page == page)
		return snapshot->latest;
	size_t low = 0, high = plan->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (plan->items[middle].page < page)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool fetch_page(struct snapshot *snapshot, size_t index, uint64_t page)
{
	read_plan *plan = snapshot->plan;
	size_t offset = snapshot->bytes.count;
	array_reserve(&snapshot->bytes, offset + PAGE_BYTES);
	if (!memory_read(snapshot->live, page, snapshot->bytes.items + offset, PAGE_BYTES))
		return false;
	snapshot->bytes.count += PAGE_BYTES;

	if (index == plan->count || plan->items[index].page != page) {
		array_reserve(plan, plan->count + 1);
		memmove(plan->items + index + 1, plan->items + index,
			(plan->count++ - index) * sizeof *plan->items);
		plan->items[index] = (struct page_span){.page = page, .start = PAGE_BYTES};
	}
	plan->items[index].offset = (uint32_t)offset;
	plan->items[index].held_start = 0;
	plan->items[index].held_end = PAGE_BYTES;
	return true;
}

static bool read_within_page(struct snapshot *snapshot, uint64_t address, void *buffer, size_t size)
{
	read_plan *plan = snapshot->plan;
	size_t start = address % PAGE_BYTES, end = start + size;
	uint64_t page = address - start;
	size_t index = find_span(snapshot, page);
	if (index == plan->count || plan->items[index].page != page ||
	    start < plan->items[index].held_start || end > plan->items[index].held_end) {
		if (plan->count >= SPAN_LIMIT)
			return memory_read(snapshot->live, address, buffer, size);
		if (!fetch_page(snapshot, index, page))
			return false;
	}

	struct page_span *span = &plan->items[index];
	snapshot->latest = index;
	span->idle = 0;
	span->start = (uint16_t)MIN(span->start, start / GRAIN_BYTES * GRAIN_BYTES);
	span->end = (uint16_t)MAX(span->end, roundup(end, GRAIN_BYTES));
	memcpy(buffer, snapshot->bytes.items + span->offset + (start - span->held_start), size);
	return true;
}

static size_t read_snapshot(const struct memory *memory, const struct memory_range *ranges,
			    size_t count)
{
	struct snapshot *snapshot = CONTAINER_OF(memory, struct snapshot, memory);
	size_t total = 0;
	for (const struct memory_range *range = ranges; range < ranges + count; range++) {
		for (size_t done = 0; done < range->size;) {
			uint64_t address = range->address + done;
			size_t size = MIN(range->size - done, PAGE_BYTES - address % PAGE_BYTES);
			if (!read_within_page(snapshot, address, (char *)range->buffer + done,
					      size))
				return total;
			done += size;
			total += size;
		}
	}
	return total;
}

/* Drops the spans that have gone out of use and packs the others. Returns their size. */
static size_t pack_plan(read_plan *plan)
{
	size_t kept = 0, size = 0;
	array_for_each (span, plan) {
		if (span->idle++ >= IDLE_LIMIT)
			continue;
		span->offset = (uint32_t)size;
		span->held_start = span->start;
		span->held_end = span->end;
		size += span->end - span->start;
		plan->items[kept++] = *span;
	}
	plan->count = kept;
	return size;
}

/* The kernel charges for each range, so spans that touch become one. */
static void list_ranges(struct snapshot *snapshot)
{
	uint64_t previous_end = 0;
	snapshot->ranges.count = 0;
	array_for_each (span, snapshot->plan) {
		struct memory_range range = {span->page + span->start,
					     snapshot->bytes.items + span->offset,
					     span->end - span->start};
		if (snapshot->ranges.count > 0 && range.address == previous_end)
			snapshot->ranges.items[snapshot->ranges.count - 1].size += range.size;
		else
			array_push(&snapshot->ranges, range);
		previous_end = range.address + range.size;
	}
}

/* The batch ended at a page that is no longer mapped: nothing from there on is held. */
static void forget_unread(read_plan *plan, size_t bytes_read)
{
	bool is_first = true;
	array_for_each (span, plan) {
		if (span->offset + span->end - span->start <= bytes_read)
			continue;
		span->held_end = 0;
		if (is_first)
			span->idle = IDLE_LIMIT;
		is_first = false;
	}
}

void snapshot_take(struct snapshot *snapshot, read_plan *plan, const struct memory *live)
{
	snapshot->memory.read = read_snapshot;
	snapshot->live = live;
	snapshot->plan = plan;

	size_t size = pack_plan(plan);
	array_reserve(&snapshot->bytes, size);
	snapshot->bytes.count = size;
	list_ranges(snapshot);
	size_t bytes_read = live->read(live, snapshot->ranges.items, snapshot->ranges.count);
	if (bytes_read < size)
		forget_unread(plan, bytes_read);
}
