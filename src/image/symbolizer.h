/* Names addresses. Slow and cached; it runs on one thread, never the sampling one. */
#pragma once

#include "image/image.h"
#include "image/locations.h"

struct symbolizer;

struct symbolizer *symbolizer_create(bool use_debuginfod);
void symbolizer_destroy(struct symbolizer *symbolizer);

/*
 * Describes an address as one location or more, innermost first, and returns how many. They hold
 * until the next call. The symbolizer keeps the image for as long as it caches anything of it.
 */
size_t symbolizer_describe(struct symbolizer *symbolizer, struct image *image, uint64_t address,
			   const struct source_location **locations);

/* Lets go of the images that nothing was asked of since the previous trim. */
void symbolizer_trim(struct symbolizer *symbolizer);
