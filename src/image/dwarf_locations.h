/* Describes an address from debug info: its function, the calls inlined there, and their lines. */
#pragma once

#include "image/dwarf_index.h"
#include "image/locations.h"
#include "image/symbols.h"

/*
 * Adds the locations of an address, if the debug info covers it. `plain_name` is what the
 * function is called without debug info.
 */
bool dwarf_describe(struct dwarf_index *index, const struct symbols *symbols, uint64_t address,
		    const char *plain_name, struct locations *locations);
