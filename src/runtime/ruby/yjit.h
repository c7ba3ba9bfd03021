/*
 * Tells from memory alone that YJIT is compiling. It times each compilation between two readings of
 * the clock, so the return address of the work is on the C stack only until the second reading.
 */
#pragma once

#include "image/image.h"
#include "runtime/ruby/vm.h"

/* All zeros if the file has no YJIT, or no symbols for it. */
struct ruby_yjit {
	uint64_t is_enabled; /* the address of a bool */
	uint64_t returns[8];
	size_t count;
};

void ruby_yjit_probe(struct ruby_yjit *yjit, struct image *image);

bool ruby_yjit_is_enabled(const struct ruby_yjit *yjit, uint64_t bias, const struct memory *memory);
/* `tag` is that of the thread's context: an address in the innermost call of the loop. */
bool ruby_yjit_is_compiling(const struct ruby_yjit *yjit, uint64_t bias,
			    const struct memory *memory, uint64_t tag);
