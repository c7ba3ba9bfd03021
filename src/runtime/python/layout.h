/*
 * Where a version of CPython keeps what sprof reads. A new minor version needs a descriptor in
 * versions.c, which tests/targets/python_layout.c checks against that version's headers.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Stands for the offset that the target states at this byte of its _Py_DebugOffsets. */
#define PUBLISHED(position) (PUBLISHED_FLAG | (position))

enum { PUBLISHED_FLAG = 1 << 30 };

/* In bytes. Nothing but int32_t belongs here. A field that a version lacks is 0. */
struct python_offsets {
	int32_t object_size; /* of PyObject; the simple objects are laid out from its end */
	struct {
		int32_t interpreters, gil, finalizing;
	} runtime;
	struct {
		int32_t next, threads, modules, gil_pointer, gc;
	} interpreter;
	struct {
		int32_t holder, locked;
	} gil;
	struct {
		int32_t collecting, frame, young_count;
	} gc;
	struct {
		int32_t next, interpreter, frame, cframe, pthread, native_id, gilstate_counter;
		int32_t attachment; /* without a GIL: whether it runs, waits or is suspended */
		int32_t join_lock;  /* a weak reference to the lock that its end releases */
	} thread;
	struct {
		int32_t frame, previous;
	} cframe; /* one on the C stack for each call of the evaluation loop */
	struct {
		int32_t size, previous, code, instruction, owner, is_entry, stack_top, state;
		int32_t copy_index, globals;
	} frame;
	struct {
		int32_t size, name, path, line_table, first_line, first_traceable, version;
		int32_t copies; /* of the bytecode, one for each thread */
		int32_t flags, argument_count, keyword_count, variable_names, variable_kinds;
		int32_t cell_names, free_names; /* where the variables have no kinds */
	} code;
	struct {
		int32_t ascii_size, compact_size;
	} string;
	struct {
		int32_t dict_offset, cached_keys;
	} type;
	int32_t tuple_items;
	int32_t frame_variables;
};

/* Where an instance of a plain class keeps its attributes. */
enum attribute_storage {
	ATTRIBUTES_IN_DICT,	   /* a dict at the type's tp_dictoffset */
	ATTRIBUTES_DICT_OR_VALUES, /* a pointer to each, before the object */
	ATTRIBUTES_TAGGED,	   /* one pointer before the object; odd if it is to values */
	ATTRIBUTES_INLINE,	   /* a dict before the object, or values after it */
};

struct python_layout {
	int minor;
	bool free_threaded;
	bool frames_are_objects; /* with an instruction index, no columns and older dicts */
	int entry_owner;	 /* this owner and those above mark a call from C; 0 if none do */
	int string_kind_shift;	 /* the bits that say whether a string is interned */
	int yield_opcode;
	bool stops_after_yield; /* a suspended frame points past that instruction, and not at it */
	enum attribute_storage attributes;
	struct python_offsets at;
};

enum { PYTHON_OLDEST_MINOR = 10, FRAME_OWNER_GENERATOR = 1 };

/* The descriptor of 3.MINOR, or NULL. */
const struct python_layout *python_layout_of(int minor, bool free_threaded);
int python_newest_minor(void);
