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
	uint32_t first_line;  /* of the function; 0 when unknown */
	/* A callee with the same name and fewer of these is the same function in the source. */
	unsigned wrappers;
	const char *unnamed; /* why it has no name, and what to do; or NULL. Borrowed. */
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
struct source_location *locations_add(struct locations *locations, char *function, char *path,
				      int64_t line, int64_t column);
