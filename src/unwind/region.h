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
	bool is_fleeting;	     /* loaded by a process that is known to unload libraries */
	bool needs_reopening;	     /* the thread through which it was opened ended just then */
	uint64_t address_to_confirm; /* one that the current walk used, or 0 */
};
