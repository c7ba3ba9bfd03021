#include "image/dwarf_index.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <dwarf.h>

enum { MAX_NESTING = 128, MAX_ORIGINS = 8 };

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
	Dwarf_Off offset = 0;
	for (Dwarf_Off next; read_unit(index, offset, &next, &unit); offset = next)
		add_ranges_of(index, &index->units, &unit, offset);
	index->is_damaged |= offset < index->file.sections[DEBUG_INFO].bytes.size;
	list_units_in_aranges(index);
}

static bool open_file(struct dwarf_file *file, const struct elf_view *view)
{
	dwarf_file_load(file, view, "");
	return dwarf_file_open(file);
}

void dwarf_index_init(struct dwarf_index *index, const struct elf_view *view, const char *path,
		      const struct elf_view *shared, const struct debug_search *search)
{
	*index = (struct dwarf_index){
		.view = view,
		.splits = {.search = search, .debug_path = path, .skeletons = &index->file},
		.code_start = UINT64_MAX,
	};
	if (!has_dwarf(view) || !open_file(&index->file, view))
		return;
	if (shared->elf && open_file(&index->shared, shared))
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
	map_for_each (slot, &index->opened_units) {
		struct dwarf_unit *unit = slot->value;
		line_table_deinit(&unit->lines);
		split_unit_destroy(unit->split);
		map_deinit(&unit->copies);
		free(unit);
	}
	map_deinit(&index->opened_units);
	split_source_deinit(&index->splits);
	spans_deinit(&index->units);
	dwarf_file_deinit(&index->file);
	dwarf_file_deinit(&index->shared);
}

bool dwarf_index_is_damaged(const struct dwarf_index *index)
{
	return index->is_damaged || dwarf_file_is_damaged(&index->file) ||
	       dwarf_file_is_damaged(&index->shared);
}

static struct dwarf_unit *open_unit(struct dwarf_index *index, Dwarf_Off offset)
{
	Dwarf_Off next;
	Dwarf_Die entry;
	if (!read_unit(index, offset, &next, &entry)) {
		index->is_damaged = true;
		return NULL;
	}
	struct dwarf_unit *unit = xcalloc(1, sizeof *unit);
	unit->folder = entry_string(&entry, DW_AT_comp_dir);
	unit->split = split_unit_create(&index->splits, &entry);
	unit->root = unit->split ? unit->split->root : entry;
	if (dwarf_hasattr(&entry, DW_AT_stmt_list))
		index->is_damaged |=
			!line_table_init(&unit->lines, &index->file,
					 entry_number(&entry, DW_AT_stmt_list), index->code_start);
	map_put(&index->opened_units, offset, unit);
	return unit;
}

struct dwarf_unit *dwarf_index_unit_at(struct dwarf_index *index, uint64_t address)
{
	if (!index->file.dwarf)
		return NULL;
	if (!index->all_units_listed && !spans_find(&index->units, address))
		list_all_units(index);
	const struct span *span = spans_find(&index->units, address);
	if (!span)
		return NULL;
	return map_get(&index->opened_units, span->value) ?: open_unit(index, span->value);
}

static bool entry_at(Dwarf_Die *neighbour, const struct span *span, Dwarf_Die *entry)
{
	return span && dwarf_offdie(dwarf_cu_getdwarf(neighbour->cu), span->value, entry);
}

struct scope_search {
	const struct dwarf_index *index;
	const struct split_unit *split;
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

static void add_scope(const struct scope_search *search, Dwarf_Die *scope)
{
	struct spans *spans = &search->found->spans;
	if (!search->split || !dwarf_hasattr(scope, DW_AT_ranges)) {
		add_ranges_of(search->index, spans, scope, dwarf_dieoffset(scope));
		return;
	}
	AUTO(spans_deinit) struct spans ranges = {0};
	split_unit_add_ranges(search->split, scope, &ranges);
	array_for_each (range, &ranges.list)
		add_range(search->index, spans, range->start, range->end, dwarf_dieoffset(scope));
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
			add_scope(search, &child);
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

/* Types and functions hold most entries but few functions, so they are searched only on demand. */
static const struct spans *scopes_in(struct dwarf_index *index, const struct dwarf_unit *unit,
				     Dwarf_Die *outer, bool includes_nested)
{
	struct children *children = map_get(&index->by_address, (uintptr_t)outer->addr);
	if (children && children->includes_nested >= includes_nested)
		return &children->spans;
	children = children ?: add_children(&index->by_address, outer);
	children->includes_nested = includes_nested;
	children->spans.list.count = 0;
	int tag = outer->addr == unit->root.addr ? DW_TAG_subprogram : DW_TAG_inlined_subroutine;
	collect_scopes(&(struct scope_search){index, unit->split, children, tag, outer->addr},
		       outer, 0);
	spans_sort(&children->spans);
	return &children->spans;
}

bool dwarf_index_scope_at(struct dwarf_index *index, const struct dwarf_unit *unit,
			  Dwarf_Die *outer, uint64_t address, Dwarf_Die *inner)
{
	const struct span *span = spans_find(scopes_in(index, unit, outer, false), address);
	if (!span && outer->addr == unit->root.addr)
		span = spans_find(scopes_in(index, unit, outer, true), address);
	return entry_at(outer, span, inner);
}

static uintptr_t origin_of(struct dwarf_index *index, Dwarf_Die entry)
{
	int left = MAX_ORIGINS;
	while (left > 0 && dwarf_index_follow(index, &entry, DW_AT_abstract_origin, &entry))
		left--;
	return (uintptr_t)entry.addr;
}

uint64_t dwarf_index_copy_of(struct dwarf_index *index, struct dwarf_unit *unit,
			     Dwarf_Die *instance)
{
	if (!unit->copies_listed) {
		Dwarf_Die copy;
		array_for_each (span, &scopes_in(index, unit, &unit->root, true)->list)
			if (span->start && entry_at(&unit->root, span, &copy))
				map_put(&unit->copies, origin_of(index, copy), (void *)span->start);
	}
	unit->copies_listed = true;
	return (uintptr_t)map_get(&unit->copies, origin_of(index, *instance));
}

static bool resolve(struct dwarf_index *index, Dwarf_Attribute *reference, Dwarf_Die *target)
{
	unsigned form = dwarf_whatform(reference);
	/* Looking for a type unit by its signature would read every unit. */
	if (form == DW_FORM_ref_sig8)
		return false;
	bool to_shared =
		form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 || form == DW_FORM_ref_sup8;
	if (to_shared || form == DW_FORM_ref_addr) {
		bool is_shared =
			to_shared || dwarf_cu_getdwarf(reference->cu) == index->shared.dwarf;
		struct dwarf_file *file = is_shared ? &index->shared : &index->file;
		/* That unit may not be inflated yet. Such sections are under 4 GiB. */
		dwarf_section_inflate_unit(&file->sections[DEBUG_INFO],
					   attribute_as_number(*reference));
	}
	/* libdw 0.188 looks for the target of DWARF 5's forms in the wrong file. */
	return to_shared
		       ? dwarf_offdie(index->shared.dwarf, attribute_as_number(*reference), target)
		       : dwarf_formref_die(reference, target);
}

bool dwarf_index_follow(struct dwarf_index *index, Dwarf_Die *entry, unsigned attribute,
			Dwarf_Die *target)
{
	Dwarf_Attribute reference;
	Dwarf_Die found;
	if (!dwarf_attr(entry, attribute, &reference) || !resolve(index, &reference, &found))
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
