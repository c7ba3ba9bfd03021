/* What the file that holds V8 says of it. Addresses are the file's own. */
#pragma once

#include "image/image.h"
#include "runtime/v8/layout.h"

enum { V8_OPERAND_SCALES = 3, V8_MOST_ACTIVITIES = 256 };

/* A function whose callees all work for the collector, or for a compiler. */
struct v8_activity {
	uint64_t start, end;
	const char *marker;
};

struct v8_library {
	int major, minor;
	int tagged_size; /* less than a word with pointer compression */
	bool is_known;
	struct v8_layout layout;
	/* The built-in code lies between these, with at most a few other functions. */
	uint64_t builtins_start, builtins_end;
	uint8_t bytecode_sizes[V8_OPERAND_SCALES][256]; /* zero where unknown */
	struct v8_activity activities[V8_MOST_ACTIVITIES];
	size_t activity_count;
};

/* Returns a new block, or NULL if V8 is not in the file. */
struct v8_library *v8_library_probe(struct image *image);
/* "<GC>", "<compiler>" or NULL. */
const char *v8_library_marker_at(const struct v8_library *library, uint64_t address);
