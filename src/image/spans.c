#include "image/spans.h"

#include "base/macros.h"

enum { MAX_SPANS = 1 << 22 };

void spans_deinit(struct spans *spans)
{
	array_deinit(&spans->list);
}

bool spans_add(struct spans *spans, uint64_t start, uint64_t end, uint64_t value)
{
	if (spans->list.count == MAX_SPANS)
		return false;
	if (start < end)
		array_push(&spans->list, (struct span){.start = start, .end = end, .value = value});
	return true;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;
	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->value, b->value);
}

static bool is_sorted(const struct spans *spans)
{
	for (size_t i = 1; i < spans->list.count; i++)
		if (compare_spans(&spans->list.items[i - 1], &spans->list.items[i]) > 0)
			return false;
	return true;
}

void spans_sort(struct spans *spans)
{
	if (!is_sorted(spans))
		array_sort(&spans->list, compare_spans);
	uint64_t furthest = 0;
	array_for_each (span, &spans->list)
		span->furthest_end = furthest = MAX(furthest, span->end);
}

static const struct span *last_to_start_by(const struct spans *spans, uint64_t address)
{
	size_t low = 0, high = spans->list.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (spans->list.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low > 0 ? &spans->list.items[low - 1] : NULL;
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
	const struct span *span = last_to_start_by(spans, address);
	if (!span || span->furthest_end <= address)
		return NULL;
	while (span->end <= address)
		span--;
	return span;
}
