#include "image/dwarf_locations.h"

#include "base/alloc.h"
#include "image/dwarf_names.h"

#include <dwarf.h>

static struct line_position position_of_call(Dwarf_Die *call)
{
	if (!dwarf_hasattr(call, DW_AT_call_file))
		return (struct line_position){0};
	return (struct line_position){
		.file = (uint32_t)entry_number(call, DW_AT_call_file),
		.line = (uint32_t)entry_number(call, DW_AT_call_line),
		.column = (uint32_t)entry_number(call, DW_AT_call_column),
	};
}

static void add_location(struct locations *locations, const struct name_sources *sources,
			 const Dwarf_Die *function, char *name, struct line_position position)
{
	const struct dwarf_unit *unit = sources->unit;
	struct source_location *added = locations_add(
		locations, name, line_table_path(&unit->lines, position.file, unit->folder),
		position.line, position.column);
	added->first_line = function ? (uint32_t)dwarf_first_line(sources->index, *function) : 0;
}

bool dwarf_describe(struct dwarf_index *index, const struct symbols *symbols, uint64_t address,
		    const char *plain_name, struct locations *locations)
{
	struct dwarf_unit *unit = dwarf_index_unit_at(index, address);
	if (!unit)
		return false;
	Dwarf_Die scopes[1 + MAX_LOCATIONS]; /* the root, the function, then inlined calls */
	scopes[0] = unit->root;
	size_t depth = 0;
	while (depth < MAX_LOCATIONS &&
	       dwarf_index_scope_at(index, unit, &scopes[depth], address, &scopes[depth + 1]))
		depth++;

	const struct name_sources sources = {index, unit, symbols};
	struct line_position position = line_table_find(&unit->lines, address);
	for (size_t i = depth; i > 1; i--) {
		char *name = dwarf_name_of_call(&sources, &scopes[i]);
		if (name)
			add_location(locations, &sources, &scopes[i], name, position);
		position = position_of_call(&scopes[i]);
	}
	Dwarf_Die *function = depth > 0 ? &scopes[1] : NULL;
	add_location(locations, &sources, function,
		     function ? dwarf_name_of_function(&sources, function, plain_name)
			      : xstrdup(plain_name),
		     position);
	return true;
}
