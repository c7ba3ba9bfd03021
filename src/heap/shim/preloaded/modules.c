#include "heap/shim/preloaded/modules.h"

#include "heap/shim/shim.h"

#include <sys/auxv.h>

enum { VERSION_IS_HIDDEN = 0x8000 };

/* Not strcmp: a sanitizer's version of that may not be ready when its start-up first allocates. */
static bool is_same_name(const char *a, const char *b)
{
	for (; *a && *a == *b; a++)
		b++;
	return *a == *b;
}

static const Elf64_Phdr *segment_at(const struct dl_phdr_info *module, const void *address)
{
	for (int i = 0; i < module->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &module->dlpi_phdr[i];
		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)address - (module->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
			return segment;
	}
	return NULL;
}

static struct module_symbols read_dynamic(uintptr_t bias, const Elf64_Dyn *entry)
{
	struct module_symbols table = {.bias = bias};
	for (; entry && entry->d_tag != DT_NULL; entry++) {
		/* glibc relocates these entries in place, and musl does not. */
		const void *address =
			(const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < bias ? bias : 0));
		if (entry->d_tag == DT_GNU_HASH)
			table.gnu_hash = address;
		else if (entry->d_tag == DT_HASH)
			table.old_hash = address;
		else if (entry->d_tag == DT_SYMTAB)
			table.symbols = address;
		else if (entry->d_tag == DT_VERSYM)
			table.versions = address;
		else if (entry->d_tag == DT_STRTAB)
			table.names = address;
	}
	return table;
}

static struct module_symbols symbols_of(const struct dl_phdr_info *module)
{
	uintptr_t dynamic = 0;
	for (int i = 0; i < module->dlpi_phnum; i++)
		if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
			dynamic = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
	return read_dynamic(module->dlpi_addr, (const Elf64_Dyn *)dynamic);
}

/* A program that only takes the address of a function has an undefined symbol with a value. */
static bool defines(const struct module_symbols *module, uint32_t index, const char *name)
{
	const Elf64_Sym *symbol = &module->symbols[index];
	return symbol->st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol->st_info) != STB_LOCAL &&
	       is_same_name(module->names + symbol->st_name, name);
}

/*
 * The table has the number of buckets, the first symbol in them, and the size of a filter of
 * 64-bit words. The buckets follow that, and then a word for each symbol, odd at a chain's end.
 */
static const Elf64_Sym *next_by_gnu_hash(const struct module_symbols *module, const char *name,
					 uint32_t least)
{
	const uint32_t *table = module->gnu_hash, *buckets = table + 4 + 2 * table[2];
	uint32_t hash = 5381, bucket_count = table[0], first = table[1];
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;
	for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i && i >= first; i++) {
		if (i >= least && defines(module, i, name))
			return &module->symbols[i];
		if (buckets[bucket_count + i - first] & 1)
			break;
	}
	return NULL;
}

const Elf64_Sym *module_next_symbol(const struct module_symbols *module, const char *name,
				    const Elf64_Sym *previous)
{
	uint32_t least = previous ? (uint32_t)(previous - module->symbols) + 1 : 0;
	if (!module->symbols || !module->names)
		return NULL;
	if (module->gnu_hash)
		return next_by_gnu_hash(module, name, least);
	/* Few modules have only the old table, whose second word is the number of symbols. */
	for (uint32_t i = least; module->old_hash && i < module->old_hash[1]; i++)
		if (defines(module, i, name))
			return &module->symbols[i];
	return NULL;
}

/*
 * glibc's own dl_iterate_phdr, since a sanitizer's crashes while the sanitizer starts up. The first
 * call comes before there is a second thread, so the loader's list needs no lock.
 */
static void for_each_module(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument)
{
	static __typeof__(dl_iterate_phdr) *iterate;
	for (const struct link_map *link = &_r_debug ? _r_debug.r_map : NULL; link && !iterate;
	     link = link->l_next) {
		struct module_symbols table = read_dynamic(link->l_addr, link->l_ld);
		const Elf64_Sym *symbol = module_next_symbol(&table, "dl_iterate_phdr", NULL);
		if (symbol && module_next_symbol(&table, "gnu_get_libc_version", NULL))
			iterate = (void *)(table.bias + symbol->st_value);
	}
	iterate = iterate ?: dl_iterate_phdr;
	iterate(visit, argument);
}

struct address_search {
	const void *address;
	struct loaded_module found;
};

static int match_address(struct dl_phdr_info *module, size_t size, void *argument)
{
	(void)size;
	struct address_search *search = argument;
	const Elf64_Phdr *segment = segment_at(module, search->address);
	if (segment)
		search->found = (struct loaded_module){module->dlpi_name ?: "", symbols_of(module),
						       module->dlpi_addr + segment->p_vaddr,
						       segment->p_memsz};
	return segment != NULL;
}

struct loaded_module modules_at(const void *address)
{
	struct address_search search = {address, {.path = ""}};
	for_each_module(match_address, &search);
	return search.found;
}

struct name_search {
	const char *name;
	bool wants_later; /* than the shim */
	bool is_later;
	const Elf64_Sym *found;
	uintptr_t bias;
};

/* The modules come in the order in which the loader searches them. */
static int match_name(struct dl_phdr_info *module, size_t size, void *argument)
{
	(void)size;
	struct name_search *search = argument;
	if (segment_at(module, &hooks)) {
		search->is_later = true;
		return !search->wants_later;
	}
	if (search->is_later != search->wants_later)
		return 0;
	struct module_symbols table = symbols_of(module);
	search->bias = table.bias;
	while ((search->found = module_next_symbol(&table, search->name, search->found)))
		if (!table.versions ||
		    !(table.versions[search->found - table.symbols] & VERSION_IS_HIDDEN))
			return 1;
	return 0;
}

void *modules_find_next(const char *name)
{
	struct name_search search = {name, .wants_later = true};
	for_each_module(match_name, &search);
	if (!search.found)
		return NULL;
	void *address = (void *)(search.bias + search.found->st_value);
	if (ELF64_ST_TYPE(search.found->st_info) != STT_GNU_IFUNC)
		return address;
	return ((void *(*)(uint64_t))address)(getauxval(AT_HWCAP));
}

bool modules_define_earlier(const char *name)
{
	struct name_search search = {name, .wants_later = false};
	for_each_module(match_name, &search);
	return search.found != NULL;
}
