#include "image/dwarf_names.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/function_name.h"

#include <dwarf.h>
#include <inttypes.h>

enum { MAX_REFERENCES = 8, MAX_QUALIFIERS = 16, MAX_TYPES_VISITED = 256 };

#define GCC_LAMBDA "<lambda("
#define RUST_CLOSURE "{{closure}}"

/* The names of an entry, following DW_AT_abstract_origin and DW_AT_specification. */
struct entry_names {
	const char *mangled;
	const char *name;
	Dwarf_Die declaration;
	bool is_instance; /* of a function that has other copies, or is inlined somewhere */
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

static char *lambda_name(Dwarf_Die *type)
{
	return xasprintf("{lambda:%" PRIu64 ":%" PRIu64 "}", entry_number(type, DW_AT_decl_line),
			 entry_number(type, DW_AT_decl_column));
}

struct lambda_search {
	struct dwarf_index *index;
	unsigned visits_left;
	ARRAY(Dwarf_Die) found;
};

static bool is_class(int tag)
{
	return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

/* DW_AT_sibling may point backwards. */
static bool step_to_sibling(Dwarf_Die *entry)
{
	const void *before = entry->addr;
	return dwarf_siblingof(entry, entry) == 0 && entry->addr > before;
}

/* Lists the unnamed classes among a template's arguments, and theirs, as its name orders them. */
static void find_lambdas(struct lambda_search *search, Dwarf_Die *template)
{
	Dwarf_Die child, type;
	for (bool more = dwarf_child(template, &child) == 0; more && search->visits_left > 0;
	     more = step_to_sibling(&child)) {
		int tag = dwarf_tag(&child);
		if (tag != DW_TAG_template_type_parameter &&
		    tag != DW_TAG_GNU_template_parameter_pack)
			continue;
		search->visits_left--;
		type = child;
		for (int left = MAX_REFERENCES; left > 0 && !is_class(dwarf_tag(&type)); left--)
			dwarf_index_follow(search->index, &type, DW_AT_type, &type);
		if (is_class(dwarf_tag(&type)) && !dwarf_hasattr(&type, DW_AT_name))
			array_push(&search->found, type);
		else
			find_lambdas(search, &type);
	}
}

/* The next "<lambda(...)>" that is a whole argument, and not the scope of one; or NULL. */
static const char *next_lambda(const char *text, const char **end)
{
	for (; (text = strstr(text, GCC_LAMBDA)); text = *end) {
		*end = text + 1;
		for (int depth = 1; depth > 0 && **end; ++*end)
			depth += (**end == '<') - (**end == '>');
		if (!starts_with(*end, "::"))
			break;
	}
	return text;
}

/* gcc writes all lambdas of a function alike in a template's name. Their places tell them apart. */
static char *own_name(struct dwarf_index *index, struct entry_names *names)
{
	AUTO_FREE char *name = xstrndup(names->name, MAX_NAME_LENGTH);
	size_t count = 0;
	for (const char *rest = name; next_lambda(rest, &rest);)
		count++;
	struct lambda_search search = {index, .visits_left = count ? MAX_TYPES_VISITED : 0};
	find_lambdas(&search, &names->declaration);
	const char *start, *end = name;
	for (size_t i = 0; count == search.found.count && (start = next_lambda(end, &end)); i++) {
		AUTO_FREE char *lambda = lambda_name(&search.found.items[i]);
		AUTO_FREE char *before = name;
		name = xasprintf("%.*s%s%s", (int)(start - before), before, lambda, end);
		end = name + (start - before);
	}
	array_deinit(&search.found);
	return TAKE(name);
}

/* A new string, or NULL for a scope that adds nothing to the name of what is in it. */
static char *qualifier_of(struct dwarf_index *index, Dwarf_Die *scope, struct entry_names *names,
			  const char *inner)
{
	if (names->mangled)
		return function_name_of(names->mangled);
	if (names->name)
		return own_name(index, names);
	if (dwarf_tag(scope) == DW_TAG_namespace)
		return xstrdup("(anonymous namespace)");
	if (!is_class(dwarf_tag(scope)))
		return NULL;
	bool is_lambda = starts_with(inner, "operator()") || strstr(inner, "<lambda>");
	return is_lambda ? lambda_name(scope) : xstrdup("{unnamed type}");
}

/* gcc gives no mangled name to a C++ function that other files cannot call. */
static char *qualified_name(struct dwarf_index *index, struct entry_names names)
{
	char *name = own_name(index, &names);
	if (!may_be_cxx(&names.declaration))
		return name;
	Dwarf_Die scope;
	for (int i = 0; i < MAX_QUALIFIERS && !names.mangled &&
			dwarf_index_parent(index, &names.declaration, &scope);
	     i++) {
		names = entry_names_of(index, &scope);
		AUTO_FREE char *qualifier = qualifier_of(index, &scope, &names, name);
		if (qualifier) {
			AUTO_FREE char *inner = name;
			name = xasprintf("%s::%s", qualifier, inner);
		}
	}
	return name;
}

/*
 * Rust's legacy symbols call every closure "{{closure}}", but its entry is "{closure#N}". All but
 * the first in a function get that number. Takes over the name.
 */
static char *number_closures(struct dwarf_index *index, Dwarf_Die entry, char *name)
{
	const size_t length = strlen("::" RUST_CLOSURE);
	for (size_t end = strlen(name);
	     end > length && starts_with(name + end - length, "::" RUST_CLOSURE); end -= length) {
		const char *own = entry_string(&entry, DW_AT_name) ?: "";
		const char *number = own + strcspn(own, "#<");
		if (*number == '#' && number[1] != '0') {
			AUTO_FREE char *before = name;
			name = xasprintf("%.*s%.*s%s", (int)end, before,
					 (int)MIN(strcspn(number, "}"), 8), number, before + end);
		}
		if (!dwarf_index_parent(index, &entry, &entry))
			break;
	}
	return name;
}

/* The symbol of a copy that was not inlined names every instance as it is without debug info. */
static char *name_of_copy(const struct name_sources *sources, Dwarf_Die *instance)
{
	uint64_t address = dwarf_index_copy_of(sources->index, sources->unit, instance);
	const struct symbol *symbol = address ? symbols_find(sources->symbols, address) : NULL;
	return symbol && symbol_is_mangled(symbol->name) ? function_name_of(symbol->name) : NULL;
}

static char *name_of(const struct name_sources *sources, Dwarf_Die *entry,
		     const struct entry_names *names)
{
	if (names->mangled)
		return number_closures(sources->index, names->declaration,
				       function_name_of(names->mangled));
	if (!names->name || !*names->name)
		return NULL;
	AUTO_FREE char *name = qualified_name(sources->index, *names);
	bool has_lambda = strstr(name, "{lambda:") || strstr(name, GCC_LAMBDA);
	return (has_lambda ? name_of_copy(sources, entry) : NULL)
		       ?: symbols_function_name(sources->symbols, name);
}

char *dwarf_name_of_call(const struct name_sources *sources, Dwarf_Die *inlined_call)
{
	struct entry_names names = entry_names_of(sources->index, inlined_call);
	return name_of(sources, inlined_call, &names);
}

/*
 * A mangled symbol gives a fuller name than an unmangled entry. But inlined copies have no symbol,
 * so a function with copies is named from its entry, to give them all one name. The exception is an
 * entry that has lost its scopes, as with -gline-tables-only.
 */
char *dwarf_name_of_function(const struct name_sources *sources, Dwarf_Die *function,
			     const char *plain_name)
{
	struct entry_names names = entry_names_of(sources->index, function);
	AUTO_FREE char *name = name_of(sources, function, &names);
	bool symbol_says_more = name && !names.mangled && strstr(plain_name, "::") &&
				!(names.is_instance && strstr(name, "::"));
	return !name || symbol_says_more ? xstrdup(plain_name) : TAKE(name);
}

uint64_t dwarf_first_line(struct dwarf_index *index, Dwarf_Die function)
{
	for (int left = MAX_REFERENCES; left > 0 && !dwarf_hasattr(&function, DW_AT_decl_line);
	     left--)
		dwarf_index_follow(index, &function, DW_AT_abstract_origin, &function);
	return entry_number(&function, DW_AT_decl_line);
}
