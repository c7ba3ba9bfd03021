/* The tables that lead from an offset in code to a position in the source. */
#pragma once

#include "image/bytes.h"
#include "runtime/v8/library.h"

enum { V8_NOWHERE = -1 };

struct v8_position {
	int offset;   /* in the script, or V8_NOWHERE */
	int inlining; /* the index of the inlined call that it lies in, or V8_NOWHERE */
};

/* Reads a number of seven bits a byte, and moves past it. */
uint64_t v8_next_unsigned(struct bytes table, size_t *at);

struct v8_position v8_position_unpack(uint64_t packed);
/* That of the last entry at or before the offset, or else of the first. */
struct v8_position v8_position_at(const struct v8_layout *layout, struct bytes table, int offset);
/* The bytecode that baseline code is running at an offset; 0 in its prologue, or V8_NOWHERE. */
int v8_baseline_bytecode_offset(const struct v8_library *library, struct bytes table,
				struct bytes bytecode, uint64_t offset);
