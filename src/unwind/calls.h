/* Where the call before a return address leads, through tail calls and the target's pointers. */
#pragma once

#include "unwind/arch.h"
#include "unwind/cursor.h"

/* A call leads through a stub, its pointer, and perhaps a function that only jumps on. */
enum { MAX_POINTERS_FOLLOWED = 3 };

enum evidence { REFUTED, POSSIBLE, PROVED };

/*
 * Finds the code at a destination that lies in `from`. Returns its region, which has a module, and
 * sets `entry` to its address in that. Returns NULL if there is no telling.
 */
const struct region *find_destination(struct walker *walker, const struct region *from,
				      struct jump_destination destination, uint64_t *entry);

/* Checks whether the call that returns to `caller` gets to an address with no further call. */
enum evidence examine_call(struct walker *walker, const struct walk_cursor *caller,
			   const struct region *wanted, uint64_t address);
