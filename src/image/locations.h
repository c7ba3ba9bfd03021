/* The source locations of one address: its function, and the calls inlined there. */
#pragma once

#include "base/array.h"

#include <stdbool.h>
#include <stdint.h>

struct source_location {
	const char *function; /* demangled; MODULE+0xOFFSET if there is no symbol */
	const char *path;     /* NULL when unknown */
	int line;	      /* 0 when unknown */
	int column;	      /* 0 when unknown */
	bool inlined;	      /* into the location that follows */
};

/* Deeper than any compiler inlines. */
enum { MAX_LOCATIONS = 256 };

/* All zeros is empty. */
struct locations {
	ARRAY(struct source_location) list; /* innermost first; owns the strings */
};

void locations_clear(struct locations *locations);
void locations_deinit(struct locations *locations);

/*
 * Adds the function that the locations so far were inlined into. Takes over both strings; the path
 * may be NULL.
 */
void locations_add(struct locations *locations, char *function, char *path, int64_t line,
		   int64_t column);
