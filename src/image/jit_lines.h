/* Every line of a perf map, by address, so that an address can be named as of any time. */
#pragma once

#include "base/interner.h"
#include "base/map.h"

struct jit_line {
	uint64_t start;
	uint64_t end;
	uint64_t position; /* in the file, which stands for time */
	const char *name;
};

/* All zeros is empty. */
struct jit_lines {
	ARRAY(struct jit_line) list;
	struct map buckets;
	unsigned levels_used; /* a bit each */
	struct interner names;
	size_t memory; /* roughly */
};

/* Leaves it empty. */
void jit_lines_deinit(struct jit_lines *lines);

/* Positions must rise. The name is copied. */
void jit_lines_add(struct jit_lines *lines, struct jit_line line);
/* The name in the last line before `position` that covers the address, else in the first after. */
const char *jit_lines_find(const struct jit_lines *lines, uint64_t address, uint64_t position);
