/* An executable mapping of one process, with the module that it maps. */
#pragma once

#include "target/mappings.h"
#include "unwind/module.h"

struct region {
	struct mapping mapping; /* without its name */
	uint64_t bias;
	struct image *image;
	struct module *module; /* NULL for generated code */
	int64_t confirmed_at;
	int64_t replaced_at;	     /* when it was found in the place of another module; or 0 */
	bool may_be_unloaded;	     /* its process has unloaded a library before */
	bool header_differs;	     /* in memory, from the module's, when last compared */
	bool needs_reopening;	     /* the thread used to open its file had just ended */
	uint64_t address_to_confirm; /* an address that the current walk used, or 0 */
};
