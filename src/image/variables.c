#include "image/variables.h"

#include "base/alloc.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "base/macros.h"
#include "image/function_name.h"

#include <gelf.h>
#include <inttypes.h>
#include <string.h>

struct variable {
	uint64_t start;
	uint64_t size;
	const char *symbol; /* in the image */
};

typedef ARRAY(struct variable) variable_list;

static bool is_writable(const struct image *image, uint64_t address)
{
	const Elf64_Phdr *segments;
	size_t count = image_segments(image, &segments);
	for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W &&
		    address - segment->p_vaddr < segment->p_memsz)
			return true;
	return false;
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct variable *)a)->start, ((const struct variable *)b)->start);
}

static void *list_variables(struct image *image, const void *key)
{
	(void)key;
	variable_list *variables = xcalloc(1, sizeof *variables);
	Elf_Scn *section = image_section(image, ".symtab") ?: image_section(image, ".dynsym");
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data = gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0 ||
		    !is_writable(image, symbol.st_value))
			continue;
		const char *name = elf_strptr(image_elf(image), header.sh_link, symbol.st_name);
		if (name && *name)
			array_push(variables,
				   (struct variable){symbol.st_value, symbol.st_size, name});
	}
	array_sort(variables, compare_starts);
	return variables;
}

static void destroy_variables(void *variables)
{
	array_deinit(variables);
	free(variables);
}

static int compare_to_variable(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct variable *variable = item;
	return address < variable->start ? -1 : address - variable->start >= variable->size;
}

char *variable_name(struct image *image, uint64_t address)
{
	static const char key;
	if (!is_writable(image, address))
		return NULL;
	const variable_list *variables = image_memo(image, &key, list_variables, destroy_variables);
	const struct variable *variable =
		variables->count == 0 ? NULL
				      : bsearch(&address, variables->items, variables->count,
						sizeof *variable, compare_to_variable);
	if (!variable)
		return xasprintf("%s+0x%" PRIx64, basename(image_path(image)), address);
	AUTO_FREE char *name = function_name_of(variable->symbol);
	return address == variable->start
		       ? TAKE(name)
		       : xasprintf("%s+0x%" PRIx64, name, address - variable->start);
}
