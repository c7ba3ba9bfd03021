#include "image/dwarf_split.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "image/dwarf_cursor.h"

#include <dwarf.h>

enum { WORD = sizeof(uint64_t), CELL = sizeof(uint32_t), MAX_COLUMNS = 16 };

/* A package's .debug_cu_index goes on with a hash table of ids, and tables of offsets and sizes. */
struct package_header {
	uint16_t version;
	uint16_t padding;
	uint32_t columns;
	uint32_t units;
	uint32_t slots;
};

void split_source_deinit(struct split_source *source)
{
	dwarf_file_deinit(&source->package);
	debug_file_deinit(&source->package_file);
}

/* Rows count from 1; 0 if the package lacks the unit. */
static uint64_t package_row(struct bytes table, uint64_t slots, uint64_t id)
{
	uint64_t slot = id, step = id >> 32 | 1;
	for (uint64_t left = MIN(slots, table.size / WORD); left > 0; left--, slot += step) {
		slot &= slots - 1;
		uint32_t row = BYTES_GET(uint32_t, table, slots * WORD + slot * CELL);
		if (row == 0 || BYTES_GET(uint64_t, table, slot * WORD) == id)
			return row;
	}
	return 0;
}

static enum dwarf_section_id section_of_column(uint32_t kind, unsigned version)
{
	switch (kind) {
	case DW_SECT_INFO:
		return DEBUG_INFO;
	case DW_SECT_ABBREV:
		return DEBUG_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return DEBUG_STR_OFFSETS;
	default:
		return kind == DW_SECT_RNGLISTS && version == 5 ? DEBUG_RNGLISTS
								: DEBUG_SECTION_COUNT;
	}
}

static bool take_from_package(struct split_unit *unit, struct split_source *source, uint64_t id)
{
	struct bytes rest = elf_view_section_bytes(&source->package_file.view, ".debug_cu_index");
	struct package_header header =
		BYTES_GET(struct package_header, take_bytes(&rest, sizeof header), 0);
	uint64_t row = package_row(rest, header.slots, id);
	if (row == 0 || row > header.units || header.columns > MAX_COLUMNS)
		return false;
	struct bytes kinds = bytes_from(rest, (uint64_t)header.slots * (WORD + CELL));
	struct bytes offsets = bytes_from(kinds, row * header.columns * CELL);
	struct bytes sizes = bytes_from(offsets, (uint64_t)header.units * header.columns * CELL);
	for (uint32_t i = 0; i < header.columns; i++) {
		enum dwarf_section_id section =
			section_of_column((uint32_t)take_number(&kinds, CELL), header.version);
		uint64_t offset = take_number(&offsets, CELL), size = take_number(&sizes, CELL);
		if (section == DEBUG_SECTION_COUNT)
			continue;
		dwarf_section_inflate_unit(&source->package.sections[section], offset);
		unit->file.sections[section].bytes =
			bytes_slice(source->package.sections[section].bytes, offset, size);
	}
	unit->file.sections[DEBUG_STR].bytes = source->package.sections[DEBUG_STR].bytes;
	return true;
}

static uint64_t id_of_unit(Dwarf_Die *unit)
{
	if (dwarf_hasattr(unit, DW_AT_GNU_dwo_id))
		return entry_number(unit, DW_AT_GNU_dwo_id);
	/* In DWARF 5 it ends the unit's header. */
	uint64_t id = 0;
	if (dwarf_cuoffset(unit) >= sizeof id)
		memcpy(&id, (const uint8_t *)unit->addr - sizeof id, sizeof id);
	return id;
}

static bool find_root(struct split_unit *unit, const struct dwarf_file *skeletons,
		      Dwarf_Die *skeleton)
{
	struct dwarf_section *own = unit->file.sections;
	uint64_t addresses = entry_number(skeleton, DW_AT_addr_base)
				     ?: entry_number(skeleton, DW_AT_GNU_addr_base);
	own[DEBUG_ADDR].bytes = bytes_from(skeletons->sections[DEBUG_ADDR].bytes, addresses);
	own[DEBUG_RANGES].bytes = bytes_from(skeletons->sections[DEBUG_RANGES].bytes,
					     entry_number(skeleton, DW_AT_GNU_ranges_base));
	if (!dwarf_file_open(&unit->file))
		return false;
	size_t header_size;
	for (Dwarf_Off offset = 0, next;
	     dwarf_nextcu(unit->file.dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0 &&
	     next > offset;
	     offset = next)
		if (dwarf_offdie(unit->file.dwarf, offset + header_size, &unit->root) &&
		    id_of_unit(&unit->root) == id_of_unit(skeleton))
			return true;
	return false;
}

static void clear(struct split_unit *unit)
{
	dwarf_file_deinit(&unit->file);
	dwarf_file_deinit(&unit->own);
}

struct split_search {
	struct split_unit *unit;
	struct split_source *source;
	Dwarf_Die *skeleton;
};

static bool take_from_file(const struct elf_view *view, const void *context)
{
	const struct split_search *search = context;
	struct split_unit *unit = search->unit;
	clear(unit);
	dwarf_file_load(&unit->own, view, ".dwo");
	dwarf_section_inflate_all(&unit->own.sections[DEBUG_INFO]);
	for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
		unit->file.sections[id].bytes = unit->own.sections[id].bytes;
	return find_root(unit, search->source->skeletons, search->skeleton);
}

static bool find_in_package(const struct split_search *search)
{
	struct split_source *source = search->source;
	if (!source->tried_package &&
	    debug_file_find_package(&source->package_file, source->search, source->debug_path))
		dwarf_file_load(&source->package, &source->package_file.view, ".dwo");
	source->tried_package = true;
	return take_from_package(search->unit, source, id_of_unit(search->skeleton)) &&
	       find_root(search->unit, source->skeletons, search->skeleton);
}

struct split_unit *split_unit_create(struct split_source *source, Dwarf_Die *skeleton)
{
	const char *name = entry_string(skeleton, DW_AT_dwo_name)
				   ?: entry_string(skeleton, DW_AT_GNU_dwo_name);
	if (!name)
		return NULL;
	struct split_unit *unit = xcalloc(1, sizeof *unit);
	unit->base_address = entry_address(skeleton, DW_AT_low_pc);
	unit->has_old_ranges = !dwarf_hasattr(skeleton, DW_AT_dwo_name);

	struct split_search search = {unit, source, skeleton};
	if (find_in_package(&search))
		return unit;
	struct split_file wanted = {name, entry_string(skeleton, DW_AT_comp_dir),
				    source->package_file.path, take_from_file, &search};
	if (debug_file_find_split(&unit->own_file, source->search, &wanted))
		return unit;
	split_unit_destroy(unit);
	return NULL;
}

void split_unit_destroy(struct split_unit *unit)
{
	if (!unit)
		return;
	clear(unit);
	debug_file_deinit(&unit->own_file);
	free(unit);
}

static void add_old_ranges(const struct split_unit *unit, struct bytes list, struct spans *spans)
{
	for (uint64_t base = unit->base_address;;) {
		uint64_t start = take_number(&list, WORD), end = take_number(&list, WORD);
		if (start == UINT64_MAX)
			base = end;
		else if ((!start && !end) || !spans_add(spans, base + start, base + end, 0))
			return;
	}
}

static uint64_t take_indexed_address(const struct split_unit *unit, struct bytes *list)
{
	return BYTES_GET(uint64_t, unit->file.sections[DEBUG_ADDR].bytes,
			 take_unsigned(list) * WORD);
}

/* A split file has no relocations, so its lists give addresses only by index. */
static void add_new_ranges(const struct split_unit *unit, struct bytes list, struct spans *spans)
{
	uint64_t base = unit->base_address, start = 0, end = 0;
	do {
		switch (take_number(&list, 1)) {
		case DW_RLE_base_addressx:
			start = end = base = take_indexed_address(unit, &list);
			break;
		case DW_RLE_startx_endx:
			start = take_indexed_address(unit, &list);
			end = take_indexed_address(unit, &list);
			break;
		case DW_RLE_startx_length:
			start = take_indexed_address(unit, &list);
			end = start + take_unsigned(&list);
			break;
		case DW_RLE_offset_pair:
			start = base + take_unsigned(&list);
			end = base + take_unsigned(&list);
			break;
		default:
			return;
		}
	} while (spans_add(spans, start, end, 0));
}

static struct bytes find_new_list(struct bytes section, Dwarf_Attribute attribute)
{
	enum { HEADER_AFTER_LENGTH = 8 };
	unsigned offset_size;
	struct bytes rest = section;
	struct bytes offsets = bytes_from(take_unit(&rest, &offset_size), HEADER_AFTER_LENGTH);
	if (attribute.form != DW_FORM_rnglistx)
		return bytes_from(section, attribute_as_number(attribute));
	struct bytes cell = bytes_from(offsets, attribute_as_number(attribute) * offset_size);
	return bytes_from(offsets, take_number(&cell, offset_size));
}

void split_unit_add_ranges(const struct split_unit *unit, Dwarf_Die *entry, struct spans *spans)
{
	const struct dwarf_section *sections = unit->file.sections;
	Dwarf_Attribute ranges;
	if (!dwarf_attr(entry, DW_AT_ranges, &ranges))
		return;
	if (unit->has_old_ranges)
		add_old_ranges(
			unit, bytes_from(sections[DEBUG_RANGES].bytes, attribute_as_number(ranges)),
			spans);
	else
		add_new_ranges(unit, find_new_list(sections[DEBUG_RNGLISTS].bytes, ranges), spans);
}
