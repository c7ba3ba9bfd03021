#include "image/dwarf_index.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/paths.h"

#include <dwarf.h>
#include <fcntl.h>

enum { MAX_NESTING = 128 };

struct children {
	struct spans spans; /* values are the offsets of entries */
	bool includes_nested;
};

/* The head of a unit's list in .debug_aranges, in the 32-bit format. */
struct __attribute__((packed)) range_list_header {
	uint32_t length;
	uint16_t version;
	uint32_t unit;
	uint8_t address_size;
	uint8_t segment_size;
	uint32_t padding;
};

struct arange {
	uint64_t start;
	uint64_t size;
};

/* A linker leaves the debug info of code that it discards, with addresses at or near zero. */
static bool add_range(const struct dwarf_index *index, struct spans *spans, uint64_t start,
		      uint64_t end, uint64_t value)
{
	return start < index->code_start || spans_add(spans, start, end, value);
}

static void add_ranges_of(const struct dwarf_index *index, struct spans *spans, Dwarf_Die *entry,
			  uint64_t value)
{
	if (!dwarf_hasattr(entry, DW_AT_high_pc) && !dwarf_hasattr(entry, DW_AT_ranges))
		return;
	Dwarf_Addr base, start, end;
	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
		if (!add_range(index, spans, start, end, value))
			return;
}

/* libdw's own reader of this table looks at every unit, which would inflate them all. */
static void list_units_in_aranges(struct dwarf_index *index)
{
	AUTO(dwarf_section_deinit) struct dwarf_section section;
	dwarf_section_init(&section, index->view, ".debug_aranges");
	dwarf_section_inflate_all(&section);
	for (uint64_t at = 0, end; at < section.bytes.size; at = end) {
		struct range_list_header header =
			BYTES_GET(struct range_list_header, section.bytes, at);
		if (header.version != 2 || header.address_size != sizeof(uint64_t))
			break;
		end = MIN(dwarf_unit_end(section.bytes, at), section.bytes.size);
		for (at += sizeof header; at < end; at += sizeof(struct arange)) {
			struct arange range = BYTES_GET(struct arange, section.bytes, at);
			add_range(index, &index->units, range.start, range.start + range.size,
				  header.unit);
		}
	}
	spans_sort(&index->units);
}

static bool read_unit(struct dwarf_index *index, Dwarf_Off offset, Dwarf_Off *next, Dwarf_Die *unit)
{
	Dwarf *dwarf = index->file.dwarf;
	size_t header_size;
	dwarf_section_inflate_unit(&index->file.sections[DEBUG_INFO], offset);
	return dwarf_nextcu(dwarf, offset, next, &header_size, NULL, NULL, NULL) == 0 &&
	       *next > offset && dwarf_offdie(dwarf, offset + header_size, unit);
}

/* clang writes no .debug_aranges, so that section may list only some units, or none. */
static void list_all_units(struct dwarf_index *index)
{
	index->all_units_listed = true;
	index->units.list.count = 0;
	Dwarf_Die unit;
	for (Dwarf_Off offset = 0, next; read_unit(index, offset, &next, &unit); offset = next)
		add_ranges_of(index, &index->units, &unit, offset);
	list_units_in_aranges(index);
}

void dwarf_index_init(struct dwarf_index *index, const struct elf_view *view,
		      const struct elf_view *shared)
{
	*index = (struct dwarf_index){.view = view, .code_start = UINT64_MAX};
	if (!has_dwarf(view) || !dwarf_file_init(&index->file, view))
		return;
	if (shared->elf && dwarf_file_init(&index->shared, shared))
		dwarf_setalt(index->file.dwarf, index->shared.dwarf);
	array_for_each (section, &view->sections)
		if (section->header.sh_flags & SHF_EXECINSTR)
			index->code_start = MIN(index->code_start, section->header.sh_addr);
	list_units_in_aranges(index);
}

static void free_children(struct map *map)
{
	map_for_each (slot, map) {
		struct children *children = slot->value;
		spans_deinit(&children->spans);
		free(children);
	}
	map_deinit(map);
}

void dwarf_index_deinit(struct dwarf_index *index)
{
	free_children(&index->by_address);
	free_children(&index->by_offset);
	spans_deinit(&index->units);
	dwarf_file_deinit(&index->file);
	dwarf_file_deinit(&index->shared);
}

/* libdw opens the .dwo file by itself, whatever kind of file that is. */
static bool split_file_is_regular(Dwarf_Die *unit)
{
	const char *name =
		entry_string(unit, DW_AT_dwo_name) ?: entry_string(unit, DW_AT_GNU_dwo_name);
	const char *folder = entry_string(unit, DW_AT_comp_dir);
	if (!name || (*name != '/' && !folder))
		return false;
	AUTO_FREE char *path = *name == '/' ? xstrdup(name) : xasprintf("%s/%s", folder, name);
	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path, 0);
	return fd >= 0;
}

static bool find_split_root(struct dwarf_index *index, Dwarf_Die *unit, Dwarf_Die *root)
{
	if (!split_file_is_regular(unit) ||
	    dwarf_cu_info(unit->cu, NULL, NULL, NULL, root, NULL, NULL, NULL) != 0 || !root->addr)
		return false;
	/* No real .dwo file has a dwz file. Setting one keeps libdw from opening a named one. */
	dwarf_setalt(dwarf_cu_getdwarf(root->cu), index->file.dwarf);
	return true;
}

bool dwarf_index_unit_at(struct dwarf_index *index, uint64_t address, Dwarf_Die *unit,
			 Dwarf_Die *root)
{
	if (!index->file.dwarf)
		return false;
	if (!index->all_units_listed && !spans_find(&index->units, address))
		list_all_units(index);
	const struct span *span = spans_find(&index->units, address);
	Dwarf_Off next;
	if (!span || !read_unit(index, span->value, &next, unit))
		return false;

	dwarf_section_inflate_unit(&index->file.sections[DEBUG_LINE],
				   entry_number(unit, DW_AT_stmt_list));

	if (!find_split_root(index, unit, root))
		*root = *unit;
	return true;
}

static bool entry_at(Dwarf_Die *neighbour, const struct span *span, Dwarf_Die *entry)
{
	return span && dwarf_offdie(dwarf_cu_getdwarf(neighbour->cu), span->value, entry);
}

struct scope_search {
	const struct dwarf_index *index;
	struct children *found;
	int wanted_tag;
	const void *position; /* must increase, as DW_AT_sibling may point backwards */
};

static bool is_worth_entering(const struct scope_search *search, int tag)
{
	switch (tag) {
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
		return true;
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
	case DW_TAG_enumeration_type:
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
		return search->found->includes_nested;
	default:
		return false;
	}
}

static void collect_scopes(struct scope_search *search, Dwarf_Die *parent, int depth)
{
	Dwarf_Die child;
	if (depth > MAX_NESTING || dwarf_child(parent, &child) != 0)
		return;
	do {
		if (child.addr <= search->position)
			return;
		search->position = child.addr;
		int tag = dwarf_tag(&child);
		if (tag == search->wanted_tag)
			add_ranges_of(search->index, &search->found->spans, &child,
				      dwarf_dieoffset(&child));
		if (is_worth_entering(search, tag))
			collect_scopes(search, &child, depth + 1);
	} while (dwarf_siblingof(&child, &child) == 0);
}

static struct children *add_children(struct map *map, const Dwarf_Die *parent)
{
	struct children *children = xcalloc(1, sizeof *children);
	map_put(map, (uintptr_t)parent->addr, children);
	return children;
}

static void index_scopes(const struct dwarf_index *index, Dwarf_Die *outer, int wanted_tag,
			 struct children *children)
{
	children->spans.list.count = 0;
	collect_scopes(&(struct scope_search){index, children, wanted_tag, outer->addr}, outer, 0);
	spans_sort(&children->spans);
}

bool dwarf_index_scope_at(struct dwarf_index *index, Dwarf_Die *outer, uint64_t address,
			  Dwarf_Die *inner)
{
	int tag = dwarf_tag(outer);
	bool in_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
	int wanted_tag = in_function ? DW_TAG_inlined_subroutine : DW_TAG_subprogram;
	struct children *children = map_get(&index->by_address, (uintptr_t)outer->addr);
	if (!children) {
		children = add_children(&index->by_address, outer);
		index_scopes(index, outer, wanted_tag, children);
	}
	/* Types and functions hold most entries but few functions, so they are searched last. */
	if (!in_function && !children->includes_nested && !spans_find(&children->spans, address)) {
		children->includes_nested = true;
		index_scopes(index, outer, wanted_tag, children);
	}
	return entry_at(outer, spans_find(&children->spans, address), inner);
}

/* A reference out of its own unit may lead to one that has not been inflated yet. */
static void inflate_target(struct dwarf_index *index, Dwarf_Attribute *reference)
{
	bool from_shared = dwarf_cu_getdwarf(reference->cu) == index->shared.dwarf;
	unsigned form = dwarf_whatform(reference);
	if (form != DW_FORM_ref_addr && form != DW_FORM_GNU_ref_alt)
		return;
	struct dwarf_file *file =
		from_shared || form == DW_FORM_GNU_ref_alt ? &index->shared : &index->file;
	/* Inflated sections are under 4 GiB, so the low 32 bits of the offset suffice. */
	Dwarf_Attribute as_number = *reference;
	as_number.form = DW_FORM_data4;
	Dwarf_Word offset;
	if (dwarf_formudata(&as_number, &offset) == 0)
		dwarf_section_inflate_unit(&file->sections[DEBUG_INFO], offset);
}

bool dwarf_index_follow(struct dwarf_index *index, Dwarf_Die *entry, unsigned attribute,
			Dwarf_Die *target)
{
	Dwarf_Attribute reference;
	Dwarf_Die found;
	/* Looking for a type unit by its signature would read every unit. */
	if (!dwarf_attr(entry, attribute, &reference) ||
	    dwarf_whatform(&reference) == DW_FORM_ref_sig8)
		return false;
	inflate_target(index, &reference);
	if (!dwarf_formref_die(&reference, &found))
		return false;
	*target = found;
	return true;
}

/* For each child that has children, the range of offsets that its descendants occupy. */
static const struct spans *subtrees_of(struct dwarf_index *index, Dwarf_Die *parent)
{
	struct children *children = map_get(&index->by_offset, (uintptr_t)parent->addr);
	if (children)
		return &children->spans;
	children = add_children(&index->by_offset, parent);
	Dwarf_Die child;
	for (bool more = dwarf_child(parent, &child) == 0; more;) {
		Dwarf_Off offset = dwarf_dieoffset(&child);
		bool has_children = dwarf_haschildren(&child) > 0;
		more = dwarf_siblingof(&child, &child) == 0;
		if (has_children)
			spans_add(&children->spans, offset + 1,
				  more ? dwarf_dieoffset(&child) : UINT64_MAX, offset);
	}
	spans_sort(&children->spans);
	return &children->spans;
}

bool dwarf_index_parent(struct dwarf_index *index, Dwarf_Die *entry, Dwarf_Die *parent)
{
	Dwarf_Off offset = dwarf_dieoffset(entry);
	Dwarf_Die ancestor;
	if (!dwarf_diecu(entry, &ancestor, NULL, NULL))
		return false;
	int depth = 0;
	while (depth < MAX_NESTING &&
	       entry_at(entry, spans_find(subtrees_of(index, &ancestor), offset), &ancestor))
		depth++;
	if (depth > 0)
		*parent = ancestor;
	return depth > 0;
}
