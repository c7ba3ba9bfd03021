/* The name of a function in debug info, with its scopes. */
#pragma once

#include "image/dwarf_index.h"
#include "image/symbols.h"

struct name_sources {
	struct dwarf_index *index;
	struct dwarf_unit *unit;
	const struct symbols *symbols;
};

/* A new string, or NULL for a function without a name. */
char *dwarf_name_of_call(const struct name_sources *sources, Dwarf_Die *inlined_call);
/* A new string. `plain_name` is what the function is called without debug info. */
char *dwarf_name_of_function(const struct name_sources *sources, Dwarf_Die *function,
			     const char *plain_name);

/* The line on which the definition of a function starts, or 0. */
uint64_t dwarf_first_line(struct dwarf_index *index, Dwarf_Die function);
