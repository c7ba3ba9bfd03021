#include "image/dwarf_locations.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/function_name.h"
#include "image/paths.h"

#include <dwarf.h>
#include <inttypes.h>

enum { MAX_REFERENCES = 8, MAX_QUALIFIERS = 16 };

/* The names of an entry, following DW_AT_abstract_origin and DW_AT_specification. */
struct entry_names {
	const char *mangled;
	const char *name;
	Dwarf_Die declaration;
	bool is_instance; /* of a function that has other copies, or is inlined somewhere */
};

struct position {
	const char *file;
	int64_t line;
	int64_t column;
};

static struct entry_names entry_names_of(struct dwarf_index *index, const Dwarf_Die *entry)
{
	struct entry_names names = {.declaration = *entry};
	Dwarf_Die *current = &names.declaration;
	names.is_instance = dwarf_hasattr(current, DW_AT_abstract_origin);
	for (int i = 0; i < MAX_REFERENCES; i++) {
		const char *symbol = entry_string(current, DW_AT_linkage_name)
					     ?: entry_string(current, DW_AT_MIPS_linkage_name);
		if (symbol && symbol_is_mangled(symbol)) {
			names.mangled = symbol;
			break;
		}
		names.name = names.name ?: entry_string(current, DW_AT_name);
		if (!dwarf_index_follow(index, current, DW_AT_abstract_origin, current) &&
		    !dwarf_index_follow(index, current, DW_AT_specification, current))
			break;
	}
	return names;
}

/* The units that dwz makes state no language. */
static bool may_be_cxx(Dwarf_Die *entry)
{
	Dwarf_Die unit;
	if (!dwarf_diecu(entry, &unit, NULL, NULL))
		return false;
	switch (entry_number(&unit, DW_AT_language)) {
	case 0:
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
		return true;
	default:
		return false;
	}
}

/* A new string, or NULL for a scope that adds nothing to the name of what is in it. */
static char *qualifier_of(Dwarf_Die *scope, const struct entry_names *names, const char *inner)
{
	if (names->mangled)
		return function_name_of(names->mangled);
	if (names->name)
		return xstrndup(names->name, MAX_NAME_LENGTH);
	switch (dwarf_tag(scope)) {
	case DW_TAG_namespace:
		return xstrdup("(anonymous namespace)");
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		if (!starts_with(inner, "operator()") && !strstr(inner, "<lambda>"))
			return xstrdup("{unnamed type}");
		return xasprintf("{lambda:%" PRIu64 "}", entry_number(scope, DW_AT_decl_line));
	default:
		return NULL;
	}
}

/* gcc gives no mangled name to a C++ function that other files cannot call. */
static char *qualified_name(struct dwarf_index *index, struct entry_names names)
{
	char *name = xstrndup(names.name, MAX_NAME_LENGTH);
	if (!may_be_cxx(&names.declaration))
		return name;
	Dwarf_Die scope;
	for (int i = 0; i < MAX_QUALIFIERS && !names.mangled &&
			dwarf_index_parent(index, &names.declaration, &scope);
	     i++) {
		names = entry_names_of(index, &scope);
		AUTO_FREE char *qualifier = qualifier_of(&scope, &names, name);
		if (qualifier) {
			AUTO_FREE char *inner = name;
			name = xasprintf("%s::%s", qualifier, inner);
		}
	}
	return name;
}

/* Returns NULL for a function without a name. */
static char *name_of(struct dwarf_index *index, const struct symbols *symbols,
		     const struct entry_names *names)
{
	if (names->mangled)
		return function_name_of(names->mangled);
	if (!names->name || !*names->name)
		return NULL;
	AUTO_FREE char *name = qualified_name(index, *names);
	return symbols_function_name(symbols, name);
}

/*
 * A mangled symbol gives a fuller name than an unmangled entry. But inlined copies have no symbol,
 * so a function with copies is named from its entry, to give them all one name. The exception is an
 * entry that has lost its scopes, as with -gline-tables-only.
 */
static char *outermost_name(struct dwarf_index *index, const struct symbols *symbols,
			    const Dwarf_Die *function, const char *plain_name)
{
	struct entry_names names = entry_names_of(index, function);
	AUTO_FREE char *name = name_of(index, symbols, &names);
	bool symbol_says_more = name && !names.mangled && strstr(plain_name, "::") &&
				!(names.is_instance && strstr(name, "::"));
	return !name || symbol_says_more ? xstrdup(plain_name) : TAKE(name);
}

static struct position position_of_address(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	int line, column;
	if (!row || dwarf_lineno(row, &line) != 0 || dwarf_linecol(row, &column) != 0)
		return (struct position){0};
	return (struct position){dwarf_linesrc(row, NULL, NULL), line, column};
}

static struct position position_of_call(Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Files *files;
	if (!dwarf_hasattr(call, DW_AT_call_file) || dwarf_getsrcfiles(unit, &files, NULL) != 0)
		return (struct position){0};
	return (struct position){
		.file = dwarf_filesrc(files, entry_number(call, DW_AT_call_file), NULL, NULL),
		.line = (int64_t)entry_number(call, DW_AT_call_line),
		.column = (int64_t)entry_number(call, DW_AT_call_column),
	};
}

/*
 * Whether a relative path already includes the unit's folder. libdw may have joined the two, and
 * distributions rewrite the top of their build tree to ".".
 */
static bool is_complete(const char *file, const char *folder)
{
	if (starts_with(file, folder) && file[strlen(folder)] == '/')
		return true;
	return starts_with(folder, "./") && starts_with(file, "./") && !starts_with(file, "./.") &&
	       strchr(file + strlen("./"), '/');
}

static char *source_path(Dwarf_Die *unit, const char *file)
{
	const char *folder = entry_string(unit, DW_AT_comp_dir);
	return file ? path_join(folder && !is_complete(file, folder) ? folder : NULL, file) : NULL;
}

static void add_location(struct locations *locations, Dwarf_Die *unit, char *name,
			 struct position position)
{
	locations_add(locations, name, source_path(unit, position.file), position.line,
		      position.column);
}

bool dwarf_describe(struct dwarf_index *index, const struct symbols *symbols, uint64_t address,
		    const char *plain_name, struct locations *locations)
{
	Dwarf_Die unit, scopes[1 + MAX_LOCATIONS]; /* the root, the function, then inlined calls */
	if (!dwarf_index_unit_at(index, address, &unit, &scopes[0]))
		return false;
	size_t depth = 0;
	while (depth < MAX_LOCATIONS &&
	       dwarf_index_scope_at(index, &scopes[depth], address, &scopes[depth + 1]))
		depth++;

	struct position position = position_of_address(&unit, address);
	for (size_t i = depth; i > 1; i--) {
		struct entry_names names = entry_names_of(index, &scopes[i]);
		char *name = name_of(index, symbols, &names);
		if (name)
			add_location(locations, &unit, name, position);
		position = position_of_call(&unit, &scopes[i]);
	}
	char *name = depth > 0 ? outermost_name(index, symbols, &scopes[1], plain_name)
			       : xstrdup(plain_name);
	add_location(locations, &unit, name, position);
	return true;
}
