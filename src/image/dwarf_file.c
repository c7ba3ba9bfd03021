#include "image/dwarf_file.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <dwarf.h>

static const char *const section_names[DEBUG_SECTION_COUNT] = {
	[DEBUG_INFO] = ".debug_info",	      [DEBUG_LINE] = ".debug_line",
	[DEBUG_ABBREV] = ".debug_abbrev",     [DEBUG_STR] = ".debug_str",
	[DEBUG_LINE_STR] = ".debug_line_str", [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
	[DEBUG_ADDR] = ".debug_addr",	      [DEBUG_RANGES] = ".debug_ranges",
	[DEBUG_RNGLISTS] = ".debug_rnglists",
};

enum { NAMES_INDEX = 1, FIRST_DEBUG_INDEX, NAME_SIZE = 32 };

/* An ELF file in which each debug section is one byte, until its data is pointed elsewhere. */
struct proxy_elf {
	Elf64_Ehdr header;
	Elf64_Shdr sections[FIRST_DEBUG_INDEX + DEBUG_SECTION_COUNT];
	char names[FIRST_DEBUG_INDEX + DEBUG_SECTION_COUNT][NAME_SIZE];
	Elf *elf;
};

bool has_dwarf(const struct elf_view *view)
{
	return elf_view_section(view, ".debug_info") || elf_view_section(view, ".zdebug_info");
}

static struct proxy_elf *proxy_elf_create(void)
{
	struct proxy_elf *proxy_elf = xcalloc(1, sizeof *proxy_elf);
	proxy_elf->header = (Elf64_Ehdr){
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			    EV_CURRENT},
		.e_type = ET_DYN,
		.e_version = EV_CURRENT,
		.e_shoff = offsetof(struct proxy_elf, sections),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = COUNT_OF(proxy_elf->sections),
		.e_shstrndx = NAMES_INDEX,
	};
	proxy_elf->sections[NAMES_INDEX] = (Elf64_Shdr){
		.sh_type = SHT_STRTAB,
		.sh_offset = offsetof(struct proxy_elf, names),
		.sh_size = sizeof proxy_elf->names,
	};
	for (uint32_t id = 0, index = FIRST_DEBUG_INDEX; id < DEBUG_SECTION_COUNT; id++, index++) {
		memcpy(proxy_elf->names[index], section_names[id], strlen(section_names[id]));
		proxy_elf->sections[index] = (Elf64_Shdr){
			.sh_name = index * NAME_SIZE, .sh_type = SHT_PROGBITS, .sh_size = 1};
	}
	proxy_elf->elf = elf_memory((char *)proxy_elf, offsetof(struct proxy_elf, elf));
	return proxy_elf;
}

static void proxy_elf_point(struct proxy_elf *proxy_elf, enum dwarf_section_id id,
			    struct bytes bytes)
{
	/* libdw calls elf_getdata or elf_rawdata, depending on its version. */
	Elf_Scn *section = elf_getscn(proxy_elf->elf, FIRST_DEBUG_INDEX + id);
	Elf_Data *const forms[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		if (forms[i]) {
			forms[i]->d_buf = (void *)bytes.data;
			forms[i]->d_size = bytes.size;
		}
	}
}

void dwarf_file_load(struct dwarf_file *file, const struct elf_view *view, const char *suffix)
{
	*file = (struct dwarf_file){0};
	for (enum dwarf_section_id id = 0; id < DEBUG_SECTION_COUNT; id++) {
		AUTO_FREE char *name = xasprintf("%s%s", section_names[id], suffix);
		dwarf_section_init(&file->sections[id], view, name);
		if (id != DEBUG_INFO && id != DEBUG_LINE)
			dwarf_section_inflate_all(&file->sections[id]);
	}
}

bool dwarf_file_open(struct dwarf_file *file)
{
	file->proxy_elf = proxy_elf_create();
	for (enum dwarf_section_id id = 0; id < DEBUG_SECTION_COUNT; id++) {
		struct bytes bytes = file->sections[id].bytes;
		bool holds_strings = id == DEBUG_STR || id == DEBUG_LINE_STR;
		proxy_elf_point(file->proxy_elf, id,
				holds_strings ? bytes_whole_strings(bytes) : bytes);
	}
	if (file->proxy_elf->elf)
		file->dwarf = dwarf_begin_elf(file->proxy_elf->elf, DWARF_C_READ, NULL);
	return file->dwarf != NULL;
}

bool dwarf_file_is_damaged(const struct dwarf_file *file)
{
	for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
		if (file->sections[id].is_damaged)
			return true;
	return false;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	if (file->proxy_elf)
		elf_end(file->proxy_elf->elf);
	free(file->proxy_elf);
	for (size_t id = 0; id < DEBUG_SECTION_COUNT; id++)
		dwarf_section_deinit(&file->sections[id]);
	*file = (struct dwarf_file){0};
}

const char *entry_string(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute found;
	return dwarf_formstring(dwarf_attr(entry, attribute, &found));
}

uint64_t entry_number(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr(entry, attribute, &found), &number) == 0 ? number : 0;
}

uint64_t entry_address(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Addr address;
	return dwarf_formaddr(dwarf_attr(entry, attribute, &found), &address) == 0 ? address : 0;
}

uint64_t attribute_as_number(Dwarf_Attribute attribute)
{
	attribute.form = attribute.form == DW_FORM_rnglistx ? DW_FORM_udata : DW_FORM_data4;
	attribute.code = DW_AT_byte_size;
	Dwarf_Word number;
	return dwarf_formudata(&attribute, &number) == 0 ? number : 0;
}
