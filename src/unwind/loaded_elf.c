#include "unwind/loaded_elf.h"

#include "base/alloc.h"
#include "image/image.h"

#include <elf.h>
#include <string.h>

enum { MAX_SEGMENTS = 64, MAX_DYNAMIC_ENTRIES = 512, MAX_FILE_BYTES = 256 << 20 };

struct loaded_elf {
	Elf64_Ehdr header;
	Elf64_Phdr segments[MAX_SEGMENTS];
	Elf64_Dyn dynamic[MAX_DYNAMIC_ENTRIES];
	uint64_t bias;
	size_t size; /* of the file, up to the end of its last constant segment */
};

#define SECTION_NAMES "\0.dynsym\0.dynstr\0.shstrtab"
enum {
	SECTION_SYMBOLS = 1,
	SECTION_STRINGS,
	SECTION_SECTION_NAMES,
	FIRST_NOTE,
	SECTION_COUNT = FIRST_NOTE + 4
};

/* Section headers are not loaded, so those that readers of symbols need are made anew. */
struct section_trailer {
	Elf64_Shdr sections[SECTION_COUNT];
	char names[sizeof SECTION_NAMES];
};

static bool is_constant(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
	       segment->p_offset < MAX_FILE_BYTES && segment->p_filesz < MAX_FILE_BYTES;
}

static bool read_headers(struct loaded_elf *elf, const struct memory *memory, uint64_t address)
{
	const Elf64_Ehdr *header = &elf->header;
	if (!memory_read(memory, address, &elf->header, sizeof elf->header) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_phnum > MAX_SEGMENTS ||
	    !memory_read(memory, address + header->e_phoff, elf->segments,
			 header->e_phnum * sizeof(Elf64_Phdr)))
		return false;

	for (const Elf64_Phdr *segment = elf->segments; segment < elf->segments + header->e_phnum;
	     segment++) {
		if (segment->p_type == PT_LOAD && segment->p_offset == 0)
			elf->bias = address - segment->p_vaddr;
		if (is_constant(segment))
			elf->size = MAX(elf->size, segment->p_offset + segment->p_filesz);
	}
	return elf->size >= sizeof *header;
}

static void read_segments(struct loaded_elf *elf, const struct memory *memory, uint8_t *bytes)
{
	for (size_t i = 0; i < elf->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];
		uint64_t address = elf->bias + segment->p_vaddr;
		if (is_constant(segment))
			memory_read_some(memory, address, bytes + segment->p_offset,
					 segment->p_filesz);
		else if (segment->p_type == PT_DYNAMIC)
			memory_read_some(memory, address, elf->dynamic,
					 MIN(segment->p_filesz, sizeof elf->dynamic));
	}
}

static uint64_t dynamic_value(const struct loaded_elf *elf, int64_t tag)
{
	for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES && elf->dynamic[i].d_tag != DT_NULL; i++)
		if (elf->dynamic[i].d_tag == tag)
			return elf->dynamic[i].d_un.d_val;
	return 0;
}

/* Where in the file a dynamic entry points, or 0. */
static uint64_t dynamic_offset(const struct loaded_elf *elf, int64_t tag)
{
	uint64_t address = dynamic_value(elf, tag);
	if (address >= elf->bias) /* glibc relocates some entries in place, musl none */
		address -= elf->bias;
	for (size_t i = 0; address != 0 && i < elf->header.e_phnum; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];
		if (is_constant(segment) && address - segment->p_vaddr < segment->p_filesz)
			return segment->p_offset + (address - segment->p_vaddr);
	}
	return 0;
}

/* No dynamic entry gives the size of the symbol table, but one of these tables follows it. */
static uint64_t symbol_table_size(const struct loaded_elf *elf, uint64_t start)
{
	static const int64_t tables[] = {DT_STRTAB, DT_VERSYM, DT_HASH, DT_GNU_HASH, DT_RELA};
	uint64_t end = elf->size;
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		uint64_t offset = dynamic_offset(elf, tables[i]);
		if (offset > start)
			end = MIN(end, offset);
	}
	return (end - start) / sizeof(Elf64_Sym) * sizeof(Elf64_Sym);
}

static struct section_trailer make_trailer(const struct loaded_elf *elf, size_t offset)
{
	uint64_t symbols = dynamic_offset(elf, DT_SYMTAB);
	return (struct section_trailer){
		.names = SECTION_NAMES,
		.sections[SECTION_SYMBOLS] = {.sh_name = sizeof "",
					      .sh_type = SHT_DYNSYM,
					      .sh_offset = symbols,
					      .sh_size =
						      symbols ? symbol_table_size(elf, symbols) : 0,
					      .sh_link = SECTION_STRINGS,
					      .sh_entsize = sizeof(Elf64_Sym)},
		.sections[SECTION_STRINGS] = {.sh_name = sizeof "\0.dynsym",
					      .sh_type = SHT_STRTAB,
					      .sh_offset = dynamic_offset(elf, DT_STRTAB),
					      .sh_size = dynamic_value(elf, DT_STRSZ)},
		.sections[SECTION_SECTION_NAMES] = {.sh_name = sizeof "\0.dynsym\0.dynstr",
						    .sh_type = SHT_STRTAB,
						    .sh_offset =
							    offset +
							    offsetof(struct section_trailer, names),
						    .sh_size = sizeof SECTION_NAMES},
	};
}

static void add_notes(struct section_trailer *trailer, const struct loaded_elf *elf)
{
	size_t next = FIRST_NOTE;
	for (size_t i = 0; i < elf->header.e_phnum && next < SECTION_COUNT; i++) {
		const Elf64_Phdr *segment = &elf->segments[i];
		if (segment->p_type == PT_NOTE)
			trailer->sections[next++] = (Elf64_Shdr){.sh_type = SHT_NOTE,
								 .sh_offset = segment->p_offset,
								 .sh_size = segment->p_filesz,
								 .sh_addralign = segment->p_align};
	}
}

void *loaded_elf_read(const struct memory *memory, uint64_t header_address, size_t *size)
{
	struct loaded_elf elf = {0};
	if (!read_headers(&elf, memory, header_address))
		return NULL;
	size_t trailer_offset = roundup(elf.size, _Alignof(struct section_trailer));
	*size = trailer_offset + sizeof(struct section_trailer);
	uint8_t *bytes = xcalloc(*size, 1);
	read_segments(&elf, memory, bytes);

	struct section_trailer *trailer = (struct section_trailer *)(bytes + trailer_offset);
	*trailer = make_trailer(&elf, trailer_offset);
	add_notes(trailer, &elf);
	elf.header.e_shoff = trailer_offset;
	elf.header.e_shentsize = sizeof(Elf64_Shdr);
	elf.header.e_shnum = SECTION_COUNT;
	elf.header.e_shstrndx = SECTION_SECTION_NAMES;
	memcpy(bytes, &elf.header, sizeof elf.header);
	return bytes;
}

bool loaded_elf_has_code_in(const struct memory *memory, uint64_t header_address, uint64_t start,
			    uint64_t end, uint64_t *bias)
{
	struct loaded_elf elf = {0};
	if (!read_headers(&elf, memory, header_address))
		return false;
	*bias = elf.bias;
	for (size_t i = 0; i < elf.header.e_phnum; i++) {
		const Elf64_Phdr *segment = &elf.segments[i];
		uint64_t address = elf.bias + segment->p_vaddr;
		if (is_code_segment(segment) && address < end &&
		    start < address + segment->p_filesz)
			return true;
	}
	return false;
}
