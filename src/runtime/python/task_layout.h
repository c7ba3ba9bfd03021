/*
 * What only the readers of tasks need to know of a version of CPython, beyond layout.h.
 * tests/targets/python_task_layout.c checks it against each version's headers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Counted from the end of PyObject, and the same in every version. */
enum {
	LENGTH_AT = 0, /* of a list, tuple or deque */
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

/* Offsets are in bytes. A field that a version lacks is 0. */
struct task_layout {
	int32_t minor;
	/* These are counted from the end of PyObject. */
	int32_t tuple_items;
	int32_t variable_names; /* of a code object: a tuple that ends with the free variables */
	struct {
		int32_t state, frame;
	} generator;
	struct {
		int32_t created, awaiting, executing; /* the suspended states lie in between */
	} states;
	struct {
		int32_t locals, stack, stack_depth, stack_pointer;
	} frame;
	struct {
		int32_t bytecode, yield_from;
	} code; /* in 3.10; the second is an opcode */
	struct {
		int32_t dict, context, context_version;
		int32_t published_size; /* where _Py_DebugOffsets has the offset of the running loop
					 */
	} thread;
	struct {
		int32_t state;		 /* in an interpreter */
		int32_t published_state; /* where _Py_DebugOffsets has that offset instead */
		int32_t generations, permanent;
	} gc;
};

/* The descriptor of 3.MINOR, or NULL. */
const struct task_layout *task_layout_of(int minor);
