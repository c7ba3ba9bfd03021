/*
 * What all versions of CPython lay out alike in their common objects.
 * tests/targets/python_task_layout.c checks it against each version's headers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Counted from the end of PyObject. */
enum {
	LENGTH_AT = 0, /* of a list, tuple, deque, dict, str or bytes */
	LIST_ITEMS_AT = 8,
	SET_USED_AT = 8,
	SET_MASK_AT = 16,
	SET_TABLE_AT = 24,
	INT_DIGITS_AT = 8,
	CELL_VALUE_AT = 0,
	WEAKREF_OBJECT_AT = 0,
	WEAKREF_HASH_AT = 16,
	FUNCTION_CODE_AT = 32,
	FUNCTION_CLOSURE_AT = 56,
	METHOD_FUNCTION_AT = 0,
	METHOD_SELF_AT = 8, /* of a built-in method too */
	CONTEXT_PREVIOUS_AT = 0,
	CONTEXT_ENTERED_AT = 24,
	FRAME_OBJECT_FRAME_AT = 8, /* from 3.11 */
	TYPE_NAME_AT = 8,
	TYPE_SIZE_AT = 16,
	TYPE_FLAGS_AT = 152,
	TYPE_METHODS_AT = 216,
	TYPE_MEMBERS_AT = 224,
	TYPE_DICT_OFFSET_AT = 272,
	TYPE_MRO_AT = 328,
};

enum { TYPE_INLINE_VALUES = 1 << 2, TYPE_MANAGED_DICT = 1 << 4 };

struct set_slot {
	uint64_t key;
	int64_t hash; /* -1 where a key was removed */
};

static inline bool set_slot_is_used(struct set_slot slot)
{
	return slot.key && slot.hash != -1;
}

enum { GC_HEAD_SIZE = 16, GC_GENERATION_SIZE = 24, GC_GENERATION_COUNT = 3 };
