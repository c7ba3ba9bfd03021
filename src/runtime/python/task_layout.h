/*
 * What only the readers of tasks need to know of a version of CPython, beyond layout.h.
 * tests/targets/python_task_layout.c checks it against each version's headers.
 */
#pragma once

#include "runtime/python/object_layout.h"

#include <stdint.h>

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
		/* Where _Py_DebugOffsets has the state's size. The running loop follows it. */
		int32_t published_size;
	} thread;
	struct {
		int32_t state;		 /* in an interpreter */
		int32_t published_state; /* where _Py_DebugOffsets has that offset instead */
		int32_t generations, permanent;
	} gc;
};

/* The descriptor of 3.MINOR, or NULL. */
const struct task_layout *task_layout_of(int minor);
