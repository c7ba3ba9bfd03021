/* Which functions and lines optimized code runs at an address, by its deoptimization data. */
#pragma once

#include "runtime/v8/compiled.h"

enum { V8_MOST_INLINED = 64 };

/* `closure` is that of a frame in which it ran. Returns NULL if it is not known. */
struct v8_function *v8_optimized_function(struct v8_reader *reader, const struct v8_code *code,
					  uint64_t closure);
/* Leaf first, and ending in the code's own function. Returns 0 if an inlined one is lost. */
size_t v8_optimized_places(struct v8_reader *reader, const struct v8_code *code,
			   struct v8_code_address where, struct v8_place places[V8_MOST_INLINED]);
