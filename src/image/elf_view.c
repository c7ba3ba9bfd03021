#include "image/elf_view.h"

#include <gelf.h>

enum { MAX_SECTIONS = 1 << 16, MAX_SEGMENTS = 256 };

static void read_sections(struct elf_view *view)
{
	GElf_Shdr header;
	for (size_t i = 0; i < MAX_SECTIONS && gelf_getshdr(elf_getscn(view->elf, i), &header);
	     i++) {
		struct elf_section section = {.name = "", .header = header};
		if (header.sh_type != SHT_NOBITS)
			section.bytes = bytes_slice(view->file, header.sh_offset, header.sh_size);
		array_push(&view->sections, section);
	}

	size_t index;
	if (elf_getshdrstrndx(view->elf, &index) != 0 || index >= view->sections.count)
		return;
	struct bytes names = bytes_whole_strings(view->sections.items[index].bytes);
	array_for_each (section, &view->sections)
		if (section->header.sh_name < names.size)
			section->name = (const char *)names.data + section->header.sh_name;
}

void elf_view_init(struct elf_view *view, Elf *elf)
{
	*view = (struct elf_view){.elf = elf};
	if (!elf)
		return;
	view->file.data = (const uint8_t *)elf_rawfile(elf, &view->file.size);
	view->entry = BYTES_GET(Elf64_Ehdr, view->file, 0).e_entry;
	read_sections(view);
	GElf_Phdr segment;
	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++)
		array_push(&view->segments, segment);
}

void elf_view_deinit(struct elf_view *view)
{
	array_deinit(&view->sections);
	array_deinit(&view->segments);
	*view = (struct elf_view){0};
}

const struct elf_section *elf_view_section(const struct elf_view *view, const char *name)
{
	array_for_each (section, &view->sections)
		if (section->bytes.size > 0 && strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

struct bytes elf_view_section_bytes(const struct elf_view *view, const char *name)
{
	const struct elf_section *section = elf_view_section(view, name);
	return section ? section->bytes : (struct bytes){0};
}

static const struct elf_section *code_section_at(const struct elf_view *view, uint64_t address)
{
	array_for_each (section, &view->sections)
		if (section->header.sh_flags & SHF_EXECINSTR &&
		    address - section->header.sh_addr < section->header.sh_size)
			return section;
	return NULL;
}

const struct elf_section *elf_view_plt_at(const struct elf_view *view, uint64_t address)
{
	const struct elf_section *section = code_section_at(view, address);
	return section && (starts_with(section->name, ".plt") ||
			   starts_with(section->name, ".iplt"))
		       ? section
		       : NULL;
}

const Elf64_Phdr *elf_view_segment(const struct elf_view *view, uint32_t type)
{
	array_for_each (segment, &view->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

struct bytes elf_view_bytes_at(const struct elf_view *view, uint64_t address)
{
	array_for_each (segment, &view->segments) {
		uint64_t within = address - segment->p_vaddr;
		if (segment->p_type == PT_LOAD && within < segment->p_filesz)
			return bytes_slice(view->file, segment->p_offset + within,
					   segment->p_filesz - within);
	}
	return (struct bytes){0};
}

bool elf_view_relocation_at(const struct elf_view *view, uint64_t address, Elf64_Rela *relocation)
{
	/* .rela.plt comes first: it is short, and most lookups are for the PLT. */
	static const char *const tables[] = {".rela.plt", ".rela.dyn", ".rela"};
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		struct bytes table = elf_view_section_bytes(view, tables[i]);
		for (size_t offset = 0; offset < table.size; offset += sizeof *relocation) {
			*relocation = BYTES_GET(Elf64_Rela, table, offset);
			if (relocation->r_offset == address)
				return true;
		}
	}
	return false;
}
