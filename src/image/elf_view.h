/* The sections and segments of an ELF file as bounds-checked slices, read in place. */
#pragma once

#include "base/array.h"
#include "image/bytes.h"

#include <libelf.h>
#include <stdbool.h>

struct elf_section {
	const char *name;
	Elf64_Shdr header;
	struct bytes bytes; /* as in the file: empty for SHT_NOBITS, and still compressed */
};

/* All zeros is a file with nothing in it. */
struct elf_view {
	Elf *elf;
	struct bytes file;
	uint64_t entry;
	ARRAY(struct elf_section) sections; /* by their index */
	ARRAY(Elf64_Phdr) segments;
};

/* Borrows the handle, which may be NULL. The bytes last for as long as it does. */
void elf_view_init(struct elf_view *view, Elf *elf);
void elf_view_deinit(struct elf_view *view);

/* These return NULL, or no bytes, for what is not there. */
const struct elf_section *elf_view_section(const struct elf_view *view, const char *name);
struct bytes elf_view_section_bytes(const struct elf_view *view, const char *name);
/* NULL unless the address is in the PLT. */
const struct elf_section *elf_view_plt_at(const struct elf_view *view, uint64_t address);
const Elf64_Phdr *elf_view_segment(const struct elf_view *view, uint32_t type);
/* From an address to the end of its segment. */
struct bytes elf_view_bytes_at(const struct elf_view *view, uint64_t address);

/* The dynamic relocation that fills an address. It is a linear search. */
bool elf_view_relocation_at(const struct elf_view *view, uint64_t address, Elf64_Rela *relocation);
