#include "base/array.h"

#include "base/alloc.h"

#include <string.h>

enum { FIRST_CAPACITY = 8 };

void array_deinit(void *array)
{
	ARRAY(char) any;
	memcpy(&any, array, sizeof any);
	free(any.items);
	memset(array, 0, sizeof any);
}

void *array_grow(void *items, size_t *capacity, size_t total, size_t item_size)
{
	*capacity = MAX(MAX(total, *capacity * 2), FIRST_CAPACITY);
	return xreallocarray(items, *capacity, item_size);
}

void *array_grow_zeroed(void *items, size_t *count, size_t *capacity, size_t total,
			size_t item_size)
{
	if (!items || total > *capacity)
		items = array_grow(items, capacity, total, item_size);
	if (total > *count) {
		memset((char *)items + *count * item_size, 0, (total - *count) * item_size);
		*count = total;
	}
	return items;
}

void array_sort_items(void *items, size_t count, size_t item_size,
		      int (*compare)(const void *, const void *))
{
	if (count > 1)
		qsort(items, count, item_size, compare);
}
