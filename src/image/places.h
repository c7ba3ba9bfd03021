/* The description of one address, while it is being put together. */
#pragma once

#include "base/array.h"
#include "image/symbolizer.h"

/* Deeper than any compiler inlines. */
enum { MAX_PLACES = 256 };

/* All zeros is empty. */
struct places {
	ARRAY(struct source_place) list; /* innermost first; owns the strings */
};

void places_clear(struct places *places);
void places_deinit(struct places *places);

/*
 * Adds the function that the places so far were inlined into. Takes over both strings; the path
 * may be NULL.
 */
void places_add(struct places *places, char *function, char *path, int64_t line, int64_t column);
