/*
 * Gives a file's debug info to libdw. With the real file, libdw would inflate every section at once
 * and open any path that the file names. So it gets a proxy ELF file with only the sections that
 * symbolizing needs. Units and line tables are inflated on first use.
 */
#pragma once

#include "image/dwarf_section.h"

#include <elfutils/libdw.h>

enum dwarf_section_id {
	DEBUG_INFO,
	DEBUG_LINE,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_LINE_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_SECTION_COUNT,
};

/* All zeros is a file without debug info. */
struct dwarf_file {
	Dwarf *dwarf;
	struct dwarf_section sections[DEBUG_SECTION_COUNT];
	struct proxy_elf *proxy_elf;
};

bool has_dwarf(const struct elf_view *view);

/* Fills `sections` from those whose names end in `suffix`. The view must outlive the file. */
void dwarf_file_load(struct dwarf_file *file, const struct elf_view *view, const char *suffix);
/* Gives `sections` to libdw. */
bool dwarf_file_open(struct dwarf_file *file);
/* Whether a section exists and could not be inflated. */
bool dwarf_file_is_damaged(const struct dwarf_file *file);
void dwarf_file_deinit(struct dwarf_file *file);

/* An entry's own attribute, or NULL or 0. libdw's accessors would follow references unchecked. */
const char *entry_string(Dwarf_Die *entry, unsigned attribute);
uint64_t entry_number(Dwarf_Die *entry, unsigned attribute);
uint64_t entry_address(Dwarf_Die *entry, unsigned attribute);

/* An index, or the low half of an offset, as it is stored: libdw would look it up. */
uint64_t attribute_as_number(Dwarf_Attribute attribute);
