/* The side of an address space that walks use. */
#pragma once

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

/*
 * A walk trusts the regions as they were last read, and has those that it used confirmed
 * afterwards: a library may have been unloaded, and another loaded in its place.
 */
void address_space_begin_walk(struct address_space *space);
/* Returns NULL outside every region. */
const struct region *address_space_find(struct address_space *space, uint64_t address);
/*
 * Returns false if the regions were out of date; they are new then, and the walk must be repeated.
 * `stray_address` is one that the walk expected in a region and found in none, or 0.
 */
bool address_space_confirm_walk(struct address_space *space, pid_t tid, uint64_t stray_address);

/* Valid until the regions change. NULL unless the process is live. */
struct libunwind_session *address_space_libunwind(struct address_space *space);
