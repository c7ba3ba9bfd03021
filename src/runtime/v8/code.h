/* Finds the compiled code at an address, and what it runs there. */
#pragma once

#include "runtime/v8/compiled.h"

struct v8_site {
	struct v8_code *code;
	int bytecode_offset; /* in baseline code */
	bool is_at_edge;     /* of optimized code, where it has no frame */
	size_t place_count;  /* in optimized code, leaf first; 0 if an inlined function is lost */
	struct v8_place places[];
};

/* Adds to the next batch what checks a known site. Returns that site, unchecked, or NULL. */
const struct v8_site *v8_want_site(struct v8_reader *reader, uint64_t address);
/* `closure` is that of the frame in which it ran. Returns NULL if no code is there. */
struct v8_site *v8_site_at(struct v8_reader *reader, struct v8_code_address where,
			   uint64_t closure);
