#include "heap/shim/preloaded/symbols.h"

#include "heap/shim/shim.h"

#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>

struct hashed_symbols {
	uintptr_t bias;
	const uint32_t *hash; /* DT_GNU_HASH */
	const Elf64_Sym *symbols;
	const char *names;
	int memory_fd; /* it writes to read-only pages, with no change of their protection */
};

static void read_dynamic(struct hashed_symbols *table, const Elf64_Dyn *entry)
{
	for (; entry->d_tag != DT_NULL; entry++) {
		/* glibc relocates these entries in place, and musl does not. */
		uintptr_t address = entry->d_un.d_ptr;
		address += address < table->bias ? table->bias : 0;
		if (entry->d_tag == DT_GNU_HASH)
			table->hash = (const uint32_t *)address;
		else if (entry->d_tag == DT_SYMTAB)
			table->symbols = (const Elf64_Sym *)address;
		else if (entry->d_tag == DT_STRTAB)
			table->names = (const char *)address;
	}
}

static int find_table(struct dl_phdr_info *module, size_t size, void *result)
{
	(void)size;
	const Elf64_Phdr *dynamic = NULL;
	bool is_allocator = false;
	for (const Elf64_Phdr *segment = module->dlpi_phdr;
	     segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
		if (segment->p_type == PT_DYNAMIC)
			dynamic = segment;
		is_allocator |= segment->p_type == PT_LOAD &&
				is_allocator_code((void *)(module->dlpi_addr + segment->p_vaddr));
	}
	if (!is_allocator || !dynamic)
		return 0;
	struct hashed_symbols *table = result;
	table->bias = module->dlpi_addr;
	read_dynamic(table, (const Elf64_Dyn *)(table->bias + dynamic->p_vaddr));
	return 1;
}

/*
 * The hash table has the number of buckets, the first symbol in them, and the size of a filter of
 * 64-bit words. The buckets follow that, and then a word for each symbol, odd at a chain's end.
 */
static void redirect(const struct hashed_symbols *table, const char *name, const void *original,
		     const void *wrapper)
{
	uint32_t hash = 5381, bucket_count = table->hash[0], first = table->hash[1];
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;
	const uint32_t *buckets = table->hash + 4 + 2 * table->hash[2];
	for (uint32_t i = buckets[hash % bucket_count]; i >= first; i++) {
		const Elf64_Sym *symbol = &table->symbols[i];
		uint64_t value = (uintptr_t)wrapper - table->bias;
		if (table->bias + symbol->st_value == (uintptr_t)original &&
		    strcmp(table->names + symbol->st_name, name) == 0 &&
		    pwrite(table->memory_fd, &value, sizeof value, (off_t)&symbol->st_value) < 0)
			return;
		if (buckets[bucket_count + i - first] & 1)
			return;
	}
}

void symbols_redirect(void)
{
	struct hashed_symbols table = {0};
	if (!dl_iterate_phdr(find_table, &table) || !table.hash || !table.symbols || !table.names)
		return;
	AUTO_CLOSE int fd = table.memory_fd = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
#define REDIRECT(name) redirect(&table, #name, NEXT(name), name);
	if (fd < 0)
		return;
	EACH_ALLOCATOR(REDIRECT)
	EACH_MAPPER(REDIRECT)
	redirect(&table, "mmap64", NEXT(mmap), mmap);
}
