#include "core/segments.h"

static int by_start(const void *a, const void *b)
{
	return COMPARE(((const struct core_segment *)a)->start,
		       ((const struct core_segment *)b)->start);
}

/* With kernel.core_sort_vma, the kernel writes them by size. */
size_t segments_sort(segment_list *segments)
{
	size_t kept = 0, listed = segments->count;
	array_sort(segments, by_start);
	array_for_each (segment, segments)
		if (segment->start < segment->end &&
		    (kept == 0 || segments->items[kept - 1].end <= segment->start))
			segments->items[kept++] = *segment;
	segments->count = kept;
	return listed - kept;
}

const struct core_segment *segments_from(const segment_list *segments, uint64_t address)
{
	size_t low = 0, high = segments->count;
	while (low < high) {
		size_t middle = (low + high) / 2;
		if (address < segments->items[middle].end)
			high = middle;
		else
			low = middle + 1;
	}
	return low < segments->count ? &segments->items[low] : NULL;
}

const struct core_segment *segments_find(const segment_list *segments, uint64_t address)
{
	const struct core_segment *segment = segments_from(segments, address);
	return segment && segment->start <= address ? segment : NULL;
}

struct bytes segments_bytes_at(const segment_list *segments, uint64_t address)
{
	const struct core_segment *segment = segments_find(segments, address);
	return segment ? bytes_from(segment->held, address - segment->start) : (struct bytes){0};
}

size_t segments_read(const struct memory *memory, const struct memory_range *ranges, size_t count,
		     struct bytes (*bytes_at)(const struct memory *memory, uint64_t address))
{
	size_t total = 0;
	for (const struct memory_range *range = ranges; range < ranges + count; range++) {
		for (size_t done = 0; done < range->size;) {
			struct bytes bytes = bytes_slice(bytes_at(memory, range->address + done), 0,
							 range->size - done);
			if (bytes.size == 0)
				return total;
			memcpy((char *)range->buffer + done, bytes.data, bytes.size);
			done += bytes.size;
			total += bytes.size;
		}
	}
	return total;
}
