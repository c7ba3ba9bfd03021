#include "heap/attach/library.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <elf.h>
#include <string.h>

enum { MOST_SEGMENTS = 64, MOST_DYNAMIC_ENTRIES = 512, MOST_TABLE_BYTES = 256 << 20 };

#define NAME(name) [HOOK_##name] = #name,
#define NEW_NAMES(name, is_aligned) NAME(name) NAME(name##RKSt9nothrow_t)
/* clang-format off */
static const char *const symbol_names[SYMBOL_COUNT] = {
	EACH_ALLOCATOR(NAME) EACH_MAPPER(NAME) NAME(mmap64) NAME(dlopen) NAME(dlclose)
	EACH_NEW(NEW_NAMES) EACH_DELETE(NAME)
	[SYMBOL_CLOCK_GETTIME] = "clock_gettime",
	[SYMBOL_SCHED_GETCPU] = "sched_getcpu",
	[SYMBOL_LIBC_START_MAIN] = "__libc_start_main",
	[SYMBOL_R_DEBUG] = "_r_debug",
};
/* clang-format on */

int known_symbol(const char *name)
{
	int known = 0;
	while (known < SYMBOL_COUNT && strcmp(name, symbol_names[known]) != 0)
		known++;
	return known;
}

static void note_segment(struct library *library, const Elf64_Phdr *segment)
{
	struct interval range = {.start = library->bias + segment->p_vaddr};
	range.end = range.start + segment->p_memsz;
	if (segment->p_type == PT_DYNAMIC && !library->dynamic)
		library->dynamic = range.start;
	if (segment->p_type == PT_GNU_RELRO)
		library->relro = range;
	if (segment->p_type != PT_LOAD)
		return;
	/* Segments are in address order, and a later one may share the page. */
	if (range.start < library->padding.end)
		library->padding = (struct interval){0};
	if ((segment->p_flags & (PF_X | PF_W)) == PF_X) {
		library->code = range;
		library->padding = (struct interval){roundup(range.end, 16),
						     roundup(range.end, (uint64_t)getpagesize())};
	}
}

void library_read_segments(struct library *library, const struct memory *memory, uint64_t headers,
			   size_t count)
{
	Elf64_Ehdr file;
	if (!headers && memory_read(memory, library->bias, &file, sizeof file) &&
	    memcmp(file.e_ident, ELFMAG, SELFMAG) == 0) {
		headers = library->bias + file.e_phoff;
		count = file.e_phnum;
	}
	Elf64_Phdr segments[MOST_SEGMENTS];
	if (count > MOST_SEGMENTS ||
	    !memory_read(memory, headers, segments, count * sizeof *segments))
		return;
	for (size_t i = 0; i < count && !library->dynamic; i++)
		if (segments[i].p_type == PT_PHDR)
			library->bias = headers - segments[i].p_vaddr;
	for (size_t i = 0; i < count; i++)
		note_segment(library, &segments[i]);
}

struct dynamic_section {
	const struct memory *memory;
	uint64_t bias;
	Elf64_Dyn entries[MOST_DYNAMIC_ENTRIES];
};

static uint64_t value_of(const struct dynamic_section *dynamic, int64_t tag)
{
	for (size_t i = 0; i < MOST_DYNAMIC_ENTRIES && dynamic->entries[i].d_tag != DT_NULL; i++)
		if (dynamic->entries[i].d_tag == tag)
			return dynamic->entries[i].d_un.d_val;
	return 0;
}

/* glibc relocates these entries in place, and musl does not. */
static uint64_t address_of(const struct dynamic_section *dynamic, int64_t tag)
{
	uint64_t value = value_of(dynamic, tag);
	return value && value < dynamic->bias ? value + dynamic->bias : value;
}

/* A new copy with a zero byte after it, or NULL. */
static void *copy_table(const struct memory *memory, uint64_t address, uint64_t size)
{
	if (!address || size > MOST_TABLE_BYTES)
		return NULL;
	AUTO_FREE void *table = xcalloc(size + 1, 1);
	return memory_read(memory, address, table, size) ? TAKE(table) : NULL;
}

/*
 * DT_HASH has the count. DT_GNU_HASH has the number of buckets, the first symbol in them and the
 * size of a filter; then that filter, the buckets, and a word for each symbol, odd at a chain's
 * end.
 */
static uint64_t count_symbols(const struct dynamic_section *dynamic)
{
	uint32_t head[4], link = 0;
	if (memory_read(dynamic->memory, address_of(dynamic, DT_HASH), head, sizeof head))
		return head[1];
	uint64_t address = address_of(dynamic, DT_GNU_HASH);
	if (!memory_read(dynamic->memory, address, head, sizeof head))
		return 0;
	address += sizeof head + head[2] * sizeof(uint64_t);
	AUTO_FREE uint32_t *buckets = copy_table(dynamic->memory, address, head[0] * sizeof link);
	uint64_t last = 0;
	for (size_t i = 0; buckets && i < head[0]; i++)
		last = MAX(last, buckets[i]);
	if (last < head[1])
		return head[1];
	address += (head[0] + last - head[1]) * sizeof link;
	for (; !(link & 1) && last < MOST_TABLE_BYTES / sizeof(Elf64_Sym) &&
	       memory_read(dynamic->memory, address, &link, sizeof link);
	     address += sizeof link)
		last++;
	return last;
}

static bool stores_address(const Elf64_Rela *relocation)
{
	uint32_t type = ELF64_R_TYPE(relocation->r_info);
#if defined(__x86_64__)
	bool stores =
		type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
#elif defined(__aarch64__)
	bool stores = type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT ||
		      type == R_AARCH64_ABS64;
#endif
	return stores && relocation->r_addend == 0;
}

struct dynamic_symbols {
	Elf64_Sym *symbols;
	uint64_t count;
	char *names;
	uint64_t names_size;
};

static int identify(const struct dynamic_symbols *table, uint64_t index)
{
	if (index >= table->count || table->symbols[index].st_name >= table->names_size)
		return SYMBOL_COUNT;
	return known_symbol(table->names + table->symbols[index].st_name);
}

typedef ARRAY(Elf64_Rela) relocation_list;

static void list_relocations(const struct memory *memory, uint64_t start, uint64_t end,
			     relocation_list *list)
{
	AUTO_FREE Elf64_Rela *relocations = copy_table(memory, start, end - start);
	for (size_t i = 0; relocations && i < (end - start) / sizeof *relocations; i++)
		if (stores_address(&relocations[i]))
			array_push(list, relocations[i]);
}

/* An IFUNC's value is not its function, so one of those is not hooked. */
static void read_definitions(struct library *library, const struct dynamic_symbols *table,
			     uint64_t address)
{
	for (uint64_t i = 0; i < table->count; i++, address += sizeof(Elf64_Sym)) {
		const Elf64_Sym *symbol = &table->symbols[i];
		int known = symbol->st_shndx == SHN_UNDEF ||
					    ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
				    ? SYMBOL_COUNT
				    : identify(table, i);
		if (known < SYMBOL_COUNT)
			library->definitions[known] = library->bias + symbol->st_value;
		if (known < HOOK_COUNT)
			array_push(&library->slots,
				   (struct hook_slot){address + offsetof(Elf64_Sym, st_value),
						      known, true});
	}
}

void library_read_symbols(struct library *library, const struct memory *memory)
{
	struct dynamic_section dynamic = {memory, .bias = library->bias};
	memory_read_some(memory, library->dynamic, dynamic.entries, sizeof dynamic.entries);
	library->has_soname = value_of(&dynamic, DT_SONAME);
	library->debug = value_of(&dynamic, DT_DEBUG);

	/* The relative relocations come first, and are most of them. */
	AUTO_ARRAY relocation_list relocations = {0};
	uint64_t data = address_of(&dynamic, DT_RELA), calls = address_of(&dynamic, DT_JMPREL);
	list_relocations(memory, data + value_of(&dynamic, DT_RELACOUNT) * sizeof(Elf64_Rela),
			 data + value_of(&dynamic, DT_RELASZ), &relocations);
	list_relocations(memory, calls, calls + value_of(&dynamic, DT_PLTRELSZ), &relocations);

	/* A hash table with no definitions says nothing of the other symbols. */
	uint64_t address = address_of(&dynamic, DT_SYMTAB), count = count_symbols(&dynamic);
	array_for_each (relocation, &relocations)
		count = MAX(count, ELF64_R_SYM(relocation->r_info) + 1);
	uint64_t names_size = value_of(&dynamic, DT_STRSZ);
	AUTO_FREE Elf64_Sym *symbols = copy_table(memory, address, count * sizeof *symbols);
	AUTO_FREE char *names = copy_table(memory, address_of(&dynamic, DT_STRTAB), names_size);
	if (!symbols || !names)
		return;
	library->is_whole = true;
	struct dynamic_symbols table = {symbols, count, names, names_size};
	read_definitions(library, &table, address);
	array_for_each (relocation, &relocations) {
		int known = identify(&table, ELF64_R_SYM(relocation->r_info));
		if (known < HOOK_COUNT)
			array_push(&library->slots,
				   (struct hook_slot){library->bias + relocation->r_offset, known,
						      false});
	}
}

void library_deinit(struct library *library)
{
	array_deinit(&library->slots);
}
