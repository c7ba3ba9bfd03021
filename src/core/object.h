/*
 * One build of a file that a core's process had mapped. A core holds only the first page of a
 * program or a library, so the rest comes from a file, if that is of the same build.
 */
#pragma once

#include "core/build.h"
#include "image/debuginfod.h"
#include "model/diagnostics.h"

/* Where else to look. Each may be NULL. */
struct core_places {
	const char *program;
	const char *sysroot;
	struct debuginfod *debuginfod;
};

struct core_object {
	char *path;
	bool is_deleted;
	bool is_program;
	bool has_code; /* as far as the core alone tells */
	mapping_refs mappings;
	uint64_t header_address; /* of the first page, if the core holds that; or 0 */
	struct image *header;	 /* made of that page, if it is ELF; or NULL */
	struct image *image;	 /* NULL for data, and for generated code */
	bool is_found;		 /* the image is the file itself */
};

/* What the searches for one core share. */
struct object_search {
	const struct core_file *core;
	struct core_places places;
	struct diagnostics *diagnostics;
	uint64_t copied_bytes;
};

/* `name` is the core's, with any mark of deletion. */
struct core_object *core_object_create(const char *name);
void core_object_destroy(struct core_object *object);

/* Sets its image, with a notice if the file is missing, different or cannot be checked. */
void core_object_find(struct core_object *object, struct object_search *search);
