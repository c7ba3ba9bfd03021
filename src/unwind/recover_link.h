/*
 * Finds the caller of a waiting thread's leaf, when the return address is only in a link register.
 *
 * The caller has saved its own return address, and the call before that one names the caller. Of
 * the calls that the caller makes, the wanted one leads to the leaf:
 *
 *     SP -> | caller's frame: ... return address ... |    outer:  bl caller
 *                                 `---------------------------->  ...
 *                                                         caller: bl leaf
 *                                                                 ...       <- wanted
 */
#pragma once

#include "unwind/step.h"

/* Fails if the caller was called through a pointer, or calls the leaf in several places. */
bool recover_link(struct walker *walker, const struct walk_cursor *leaf,
		  struct walk_cursor *caller);
