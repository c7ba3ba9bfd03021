/*
 * A section of debug info, which may be compressed. zstd and large sections are inflated at once,
 * and others only as far as they are needed. Its bytes never move, and read as zeros beyond that.
 */
#pragma once

#include "image/elf_view.h"

#include <zlib.h>

/* All zeros is an empty section. */
struct dwarf_section {
	struct bytes bytes;
	bool owns_bytes;
	bool is_damaged;	 /* or too large; so far as it has been inflated */
	struct bytes compressed; /* what is still to inflate */
	z_stream *stream;
	uint64_t units_end; /* the end of the last unit inflated so far */
};

/* `name` starts with ".debug_". A section that is missing or cannot be read is empty. */
void dwarf_section_init(struct dwarf_section *section, const struct elf_view *file,
			const char *name);
void dwarf_section_deinit(struct dwarf_section *section);

void dwarf_section_inflate_all(struct dwarf_section *section);
/* Inflates to the end of the unit at `offset`. Each unit must start with its length. */
void dwarf_section_inflate_unit(struct dwarf_section *section, uint64_t offset);

/* Where the unit that starts at `offset` ends. */
uint64_t dwarf_unit_end(struct bytes section, uint64_t offset);
