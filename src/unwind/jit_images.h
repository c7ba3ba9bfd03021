/*
 * The images of a process's generated code. One address may hold one function after another, so
 * there is a new image whenever the perf map has changed.
 */
#pragma once

#include "image/image.h"
#include "target/mapping_source.h"

/* All zeros until a walk meets generated code. */
struct jit_images {
	struct perf_map *map;
	struct image *current;
	struct image *previous; /* for a sample that is older than the change; or NULL */
	struct stat status;	/* of the map, at the last check */
	int64_t checked_at;
	int64_t changed_at;
};

void jit_images_deinit(struct jit_images *images);

/* How to make the runtime in a file write a perf map, or NULL. */
const char *jit_remedy_for(const char *path);

/* `remedy` is one of those, or NULL. */
void jit_images_start(struct jit_images *images, const struct mapping_source *source,
		      const char *remedy);
/* Valid until the next call. A time of 0 is now. */
struct image *jit_images_at(struct jit_images *images, const struct mapping_source *source,
			    int64_t time_nsec);
