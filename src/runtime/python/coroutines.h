/* Follows a coroutine to what it awaits, and reads the variables of suspended frames. */
#pragma once

#include "runtime/python/inspector.h"

enum coroutine_state {
	COROUTINE_SUSPENDED, /* or not yet started */
	COROUTINE_RUNNING,
	COROUTINE_FINISHED,
	COROUTINE_FOREIGN, /* it has no Python frame, like Cython's */
	COROUTINE_TORN,
};

/*
 * Replaces the chain with the coroutine's frame and, unless it is running, those of all that it
 * awaits, leaf first.
 */
enum coroutine_state coroutine_read_chain(struct inspector *inspector, uint64_t coroutine,
					  struct frame_chain *chain);

/* The value of a frame's first parameter. */
uint64_t frame_first_argument(struct inspector *inspector, uint64_t frame);
/* A suspended frame's slots, from the top of its stack down to its variables. Cells are opened. */
void frame_read_values(struct inspector *inspector, uint64_t frame, struct items *values);
