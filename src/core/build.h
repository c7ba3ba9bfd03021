/* Tells whether a file is the very build that a core's process had mapped. */
#pragma once

#include "core/core_file.h"
#include "image/image.h"

typedef ARRAY(const struct mapping *) mapping_refs;

enum build_match {
	BUILD_SAME,	    /* by its build id */
	BUILD_SAME_HEADERS, /* there is no build id, but the first page is the same */
	BUILD_SAME_LAYOUT,  /* the core lacks the first page, but the segments fit the mappings */
	BUILD_RELAID,	    /* the build id is the same, but the segments are not: a debug file */
	BUILD_OTHER,
};

/* `header` is made of the core's copy of the file's first page. */
enum build_match build_match_header(struct image *file, struct image *header);
/* Without that copy, by the mappings of the file. */
enum build_match build_match_layout(struct image *file, const struct core_file *core,
				    const mapping_refs *mappings);

/* Whether a mapping of the image's file lies within one of its executable segments. */
bool build_has_code_in(const struct image *image, const struct mapping *mapping,
		       uint64_t page_size);

/* An image's file from an offset, but only so far as loading and running it never writes there. */
struct bytes build_constant_bytes(struct image *image, uint64_t offset);
