/* A translation lists the interpreter's frames that an exit of optimized code would build. */
#pragma once

#include "image/bytes.h"

struct v8_translated_frame {
	int literal; /* the index of its function */
	int bytecode_offset;
};

/*
 * `operand_counts` has a digit for each opcode. Fills in the frames of the translation at an
 * offset, outermost first, and returns their number. That is 0 for garbage, or if they do not fit.
 */
size_t v8_translate(const char *operand_counts, struct bytes translations, size_t offset,
		    struct v8_translated_frame *frames, size_t capacity);
