/*
 * LLVM gives no line to an instruction that serves several, so its frame has the module for a path.
 * This finds the source file of such a frame from the others, to keep its function in one piece.
 */
#pragma once

#include "base/table.h"
#include "model/catalog.h"

/* Only `catalog` is set at first. It must not grow meanwhile. */
struct source_paths {
	const struct catalog *catalog;
	struct table by_function; /* made when first needed */
};

void source_paths_deinit(struct source_paths *paths);

/* The one file in which the frame's function has lines, or else the frame's own path. */
string_id source_path_of(struct source_paths *paths, const struct frame *frame);
