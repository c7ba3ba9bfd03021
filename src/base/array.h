/* A growable array of any type. All zeros is empty; growing moves the items. */
#pragma once

#include <stddef.h>

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count;                                                                      \
		size_t capacity;                                                                   \
	}

/* AUTO_ARRAY ARRAY(int) numbers = {0}; */
#define AUTO_ARRAY __attribute__((cleanup(array_deinit)))

/* Makes room for `total` items in all. */
#define array_reserve(array, total)                                                                \
	((void)((total) > (array)->capacity &&                                                     \
		((array)->items = array_grow((array)->items, &(array)->capacity, (total),          \
					     sizeof *(array)->items))))

/* Appends a value, which may be a compound literal. */
#define array_push(array, ...)                                                                     \
	do {                                                                                       \
		__typeof__(*(array)->items) pushed_ = (__VA_ARGS__);                               \
		array_reserve(array, (array)->count + 1);                                          \
		(array)->items[(array)->count++] = pushed_;                                        \
	} while (0)

/* Appends an item that is not yet set, and gives its address. That saves a large item's copy. */
#define array_append(array)                                                                        \
	(array_reserve(array, (array)->count + 1), &(array)->items[(array)->count++])

/* Grows the array to at least `total` items; new ones are zero. */
#define array_extend(array, total)                                                                 \
	((void)((array)->items =                                                                   \
			array_grow_zeroed((array)->items, &(array)->count, &(array)->capacity,     \
					  (total), sizeof *(array)->items)))

/* Removes an item by moving the last one into its place. */
#define array_swap_remove(array, index)                                                            \
	((void)((array)->count--, (array)->items[index] = (array)->items[(array)->count]))

#define array_sort(array, compare)                                                                 \
	array_sort_items((array)->items, (array)->count, sizeof *(array)->items, (compare))

/* Declares `item` as a pointer to each item in turn. */
#define array_for_each(item, array)                                                                \
	for (__typeof__(*(array)->items) *(item) = (array)->items;                                 \
	     (item) && (item) < (array)->items + (array)->count; (item)++)

/* Takes a pointer to any ARRAY and leaves it empty. */
void array_deinit(void *array);

/* For the macros above. */
void *array_grow(void *items, size_t *capacity, size_t total, size_t item_size)
	__attribute__((returns_nonnull));
void *array_grow_zeroed(void *items, size_t *count, size_t *capacity, size_t total,
			size_t item_size) __attribute__((returns_nonnull));
void array_sort_items(void *items, size_t count, size_t item_size,
		      int (*compare)(const void *, const void *));
