/* Steps over the frames of V8's code, which all keep the frame pointer, and notes their slots. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/compiled.h"

enum { V8_MOST_RETURNS = 6 };

/* A slot that has not been pushed yet is 0. */
struct v8_frame {
	uint64_t sp;
	struct v8_code_address code;
	bool is_interrupted; /* so the slots may be those of its caller */
	bool is_innermost;   /* it has called none of V8's code that has a frame */
	int type;	     /* that of its marker; 0 for a function's frame, or -1 before either */
	uint64_t closure;
	uint64_t bytecode;
	int bytecode_offset; /* or -1 */
	/* If the code has no frame of its own, one of these is where it was called. */
	struct v8_code_address returns[V8_MOST_RETURNS];
	size_t return_count;
	bool has_likely_return; /* the first lay where a call puts it */
};

struct v8_walk {
	const struct runtime *runtime;
	const struct v8_library *library;
	ARRAY(struct v8_frame) frames; /* leaf first */
	/* The latest mapping that was compared with the built-in code, and the result. */
	uint64_t compared_start;
	bool is_copy;
};

enum step v8_step(struct v8_walk *walk, struct walker *walker, const struct walk_cursor *cursor,
		  struct registers *caller);
