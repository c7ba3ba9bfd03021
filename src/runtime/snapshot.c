#include "runtime/snapshot.h"

#include "base/macros.h"

#include <string.h>

enum {
	/* No page is smaller, so an aligned block of this size is readable whole or not at all. */
	PAGE_BYTES = 4096,
	SPAN_ALIGNMENT = 256,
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
	const prefetch_list *prefetch = snapshot->prefetch;
	if (snapshot->latest < prefetch->count && prefetch->items[snapshot->latest].page == page)
		return snapshot->latest;
	size_t low = 0, high = prefetch->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (prefetch->items[middle].page < page)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool fetch_page(struct snapshot *snapshot, size_t index, uint64_t page)
{
	prefetch_list *prefetch = snapshot->prefetch;
	size_t offset = snapshot->bytes.count;
	array_reserve(&snapshot->bytes, offset + PAGE_BYTES);
	if (!memory_read(snapshot->live, page, snapshot->bytes.items + offset, PAGE_BYTES))
		return false;
	snapshot->bytes.count += PAGE_BYTES;

	if (index == prefetch->count || prefetch->items[index].page != page) {
		array_reserve(prefetch, prefetch->count + 1);
		memmove(prefetch->items + index + 1, prefetch->items + index,
			(prefetch->count++ - index) * sizeof *prefetch->items);
		prefetch->items[index] = (struct page_span){.page = page, .start = PAGE_BYTES};
	}
	prefetch->items[index].offset = (uint32_t)offset;
	prefetch->items[index].valid_start = 0;
	prefetch->items[index].valid_end = PAGE_BYTES;
	return true;
}

static bool read_within_page(struct snapshot *snapshot, uint64_t address, void *buffer, size_t size)
{
	prefetch_list *prefetch = snapshot->prefetch;
	size_t start = address % PAGE_BYTES, end = start + size;
	uint64_t page = address - start;
	size_t index = find_span(snapshot, page);
	if (index == prefetch->count || prefetch->items[index].page != page ||
	    start < prefetch->items[index].valid_start || end > prefetch->items[index].valid_end) {
		if (prefetch->count >= SPAN_LIMIT)
			return memory_read(snapshot->live, address, buffer, size);
		if (!fetch_page(snapshot, index, page))
			return false;
	}

	struct page_span *span = &prefetch->items[index];
	snapshot->latest = index;
	span->idle = 0;
	span->start = (uint16_t)MIN(span->start, start / SPAN_ALIGNMENT * SPAN_ALIGNMENT);
	span->end = (uint16_t)MAX(span->end, roundup(end, SPAN_ALIGNMENT));
	/* GCC would make a memcpy of this bounded size a `rep movs`, which is slow to start. */
	memmove(buffer, snapshot->bytes.items + span->offset + (start - span->valid_start), size);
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
static size_t pack_spans(prefetch_list *prefetch)
{
	size_t kept = 0, size = 0;
	array_for_each (span, prefetch) {
		if (span->idle++ >= IDLE_LIMIT)
			continue;
		span->offset = (uint32_t)size;
		span->valid_start = span->start;
		span->valid_end = span->end;
		size += span->end - span->start;
		prefetch->items[kept++] = *span;
	}
	prefetch->count = kept;
	return size;
}

/* process_vm_readv has a cost for each range, so adjacent spans are joined. */
static void list_ranges(struct snapshot *snapshot)
{
	uint64_t previous_end = 0;
	snapshot->ranges.count = 0;
	array_for_each (span, snapshot->prefetch) {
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

/* The batch stopped at an unmapped page, so no span from there on is valid. */
static void forget_unread(prefetch_list *prefetch, size_t bytes_read)
{
	bool is_first = true;
	array_for_each (span, prefetch) {
		if (span->offset + span->end - span->start <= bytes_read)
			continue;
		span->valid_end = 0;
		if (is_first)
			span->idle = IDLE_LIMIT;
		is_first = false;
	}
}

void snapshot_take(struct snapshot *snapshot, prefetch_list *prefetch, const struct memory *live)
{
	snapshot->memory.read = read_snapshot;
	snapshot->live = live;
	snapshot->prefetch = prefetch;

	size_t size = pack_spans(prefetch);
	array_reserve(&snapshot->bytes, size);
	snapshot->bytes.count = size;
	list_ranges(snapshot);
	size_t bytes_read = live->read(live, snapshot->ranges.items, snapshot->ranges.count);
	if (bytes_read < size)
		forget_unread(prefetch, bytes_read);
}
