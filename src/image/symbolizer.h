/*
 * Turns addresses into source locations. It is slow, so it runs on one thread, never the sampling
 * one, and caches what it loads.
 */
#pragma once

#include "base/interner.h"
#include "image/image.h"
#include "image/locations.h"

struct symbolizer;

struct symbolizer *symbolizer_create(bool use_debuginfod);
void symbolizer_destroy(struct symbolizer *symbolizer);

/*
 * Describes an address as one location or more, innermost first, and returns how many. They are
 * valid until the next call. The symbolizer retains the image while it caches its names.
 */
size_t symbolizer_describe(struct symbolizer *symbolizer, struct image *image, uint64_t address,
			   const struct source_location **locations);

/* Messages about the sources of names that were refused so far, each once. */
struct interner *symbolizer_refusals(struct symbolizer *symbolizer);

/* Releases the images that were not used since the previous trim. */
void symbolizer_trim(struct symbolizer *symbolizer);
/* Releases the images that nobody else holds, and so nobody can ask about. */
void symbolizer_release_unshared(struct symbolizer *symbolizer);
