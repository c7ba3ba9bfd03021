/*
 * Optimized code ends with numbered exits, through which it is given up for the interpreter. A
 * check that fails jumps to its own, and a call can be led to return to its own.
 */
#pragma once

#include "image/bytes.h"

enum { V8_NO_EXIT = -1, V8_EXIT_BY_RETURN = -2 };

/* Offsets count from the start of the code. */
struct v8_exits {
	struct bytes code;
	struct bytes safepoints; /* what follows that */
	uint32_t start;
};

struct v8_safepoint {
	uint32_t return_offset;
	int exit; /* or V8_NO_EXIT */
};

/* That of the call that returns to an offset, which may be that of its exit. */
struct v8_safepoint v8_safepoint_at(const struct v8_exits *exits, uint32_t offset);
/* The exit of the next check or call from an instruction on, or one of the two constants. */
int v8_next_exit(const struct v8_exits *exits, uint32_t offset);
