/* The machine code that V8 has compiled, and what it runs at each address. */
#pragma once

#include "runtime/v8/functions.h"

enum v8_tier { V8_STUB, V8_REGEXP, V8_BASELINE, V8_OPTIMIZED };

/* What tells code from any other that is put at its address later. It has no padding. */
struct v8_code_header {
	uint64_t object; /* its Code */
	uint64_t data;	 /* the bytecode of baseline code, or the deoptimization data */
	uint32_t size;
	int32_t kind;
	int64_t optimization_id;
};

struct v8_code {
	uint64_t start;
	struct v8_code_header header;
	enum v8_tier tier;
	struct v8_function *function; /* of optimized code; NULL if it is not known */
	bool has_run;		      /* a frame has shown that it is that function's */
};

struct v8_site {
	struct v8_code *code;
	int bytecode_offset; /* in baseline code */
	size_t place_count;  /* in optimized code; leaf first */
	struct v8_place places[];
};

/* Adds to the next batch what checks a known site. Returns that site, unchecked, or NULL. */
const struct v8_site *v8_want_site(struct v8_reader *reader, uint64_t address);
/* `address` is within an instruction, in a mapping that starts at `lowest`. It may return NULL. */
struct v8_site *v8_site_at(struct v8_reader *reader, uint64_t address, uint64_t lowest);
