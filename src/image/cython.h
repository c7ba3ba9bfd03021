/*
 * Takes the functions of a Cython module back to what the user wrote. A symbol spells out the name.
 * The lines are in comments of the generated C file, if that is still where it was compiled.
 */
#pragma once

#include "base/map.h"
#include "image/debug_file.h"
#include "image/locations.h"
#include "image/symbols.h"

/* Only the first three are set at first. */
struct cython {
	const struct elf_view *file;
	const struct symbols *symbols;
	const struct debug_search *search;

	bool modules_listed;
	struct interner modules; /* the last part of the name of each */
	struct interner paths;	 /* of C files */
	struct map sources;	 /* by the ids of those */
};

void cython_deinit(struct cython *cython);

/* Leaves the location alone unless it is in a function that was written in Cython. */
void cython_translate(struct cython *cython, struct source_location *location);
