/* The files that a core's process had mapped. */
#pragma once

#include "core/object.h"

/* All zeros is empty. */
struct core_files {
	const struct core_file *core;
	ARRAY(struct core_object *) objects;
	ARRAY(struct core_object *) by_mapping; /* beside the core's list of mapped files */
};

/* Finds the programs and libraries among them, with notices. It borrows the core. */
void core_files_init(struct core_files *files, const struct core_file *core,
		     struct core_places places, struct diagnostics *diagnostics);
void core_files_deinit(struct core_files *files);

/* These take an entry of the core's list. */
struct core_object *core_files_object(const struct core_files *files,
				      const struct mapping *mapping);
bool core_files_is_code(const struct core_files *files, const struct mapping *mapping);
