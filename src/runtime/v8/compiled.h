/* A function's machine code, of any tier. */
#pragma once

#include "runtime/v8/functions.h"

/* An address within an instruction of compiled code. */
struct v8_code_address {
	uint64_t address; /* 0 in built-in code */
	uint64_t mapping_start;
	bool is_call; /* it is the last byte of a call, and not the first of what runs next */
};

enum v8_tier { V8_STUB, V8_REGEXP, V8_BASELINE, V8_OPTIMIZED };

/* What tells code from any other that is put at its address later. It has no padding. */
struct v8_code_header {
	uint64_t object; /* its Code */
	uint64_t data;	 /* the bytecode of baseline code, or the deoptimization data */
	uint32_t size;
	int32_t kind;
	int64_t optimization_id; /* -1 if it has no data */
};

struct v8_code {
	uint64_t start;
	struct v8_code_header header;
	enum v8_tier tier;
	struct v8_function *function; /* of optimized code; NULL if it is not known */
	bool has_run;		      /* a frame has shown that it is that function's */
};

/* Its positions or, for baseline code, its bytecode offsets. As v8_read_table. */
static inline struct bytes v8_code_table(struct v8_reader *reader, const struct v8_code *code)
{
	struct v8_object object = v8_object_at(&reader->heap, code->header.object + 1);
	return v8_read_table(reader,
			     v8_field(&reader->heap, object, reader->layout->code.positions));
}
