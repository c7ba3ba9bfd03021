#include "runtime/v8/library.h"

#include "base/alloc.h"
#include "runtime/file_bytes.h"

#include <gelf.h>

#define INTERNAL "_ZN2v88internal"
#define CONSTANT "v8dbg_"

enum { LEAST_BUILTINS_BYTES = 256 << 10 };

static const char *const collector_functions[] = {
	"4Heap14CollectGarbageE",
	"4Heap24PerformGarbageCollectionE",
	"4Heap23StartIncrementalMarkingE",
	"18IncrementalMarking4StepE",
	"18IncrementalMarking19AdvanceOnAllocationE",
	"7Sweeper18ParallelSweepSpaceE",
};

/* A zero lies outside the file's contents, and so reads as what it is. */
static int integer_at(const struct image *image, uint64_t address)
{
	return BYTES_GET(int32_t, file_bytes_at(image, address), 0);
}

static void add_activity(struct v8_library *library, const GElf_Sym *symbol, const char *marker)
{
	if (library->activity_count < V8_MOST_ACTIVITIES && symbol->st_size > 0)
		library->activities[library->activity_count++] = (struct v8_activity){
			symbol->st_value, symbol->st_value + symbol->st_size, marker};
}

static void take_bytecode_sizes(struct v8_library *library, struct bytes table)
{
	size_t count = table.size / V8_OPERAND_SCALES;
	for (size_t i = 0; count <= sizeof library->bytecode_sizes[0] && i < V8_OPERAND_SCALES; i++)
		bytes_copy(table, i * count, library->bytecode_sizes[i], count);
}

/* For a file that has lost the table's symbol. Its rows begin with the debugger's bytecodes. */
static void search_bytecode_sizes(struct v8_library *library, struct image *image)
{
	static const uint8_t single[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6};
	static const uint8_t doubled[] = {1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9};
	struct bytes data = file_bytes_of_section(image, ".rodata");
	const uint8_t *first =
		data.data ? memmem(data.data, data.size, single, sizeof single) : NULL;
	if (!first)
		return;
	data = bytes_slice(data, first - data.data, sizeof library->bytecode_sizes);
	const uint8_t *second = memmem(first, data.size, doubled, sizeof doubled);
	if (second)
		take_bytecode_sizes(
			library,
			bytes_slice(data, 0, V8_OPERAND_SCALES * (size_t)(second - first)));
}

/* `name` is what follows the namespace. */
static void take_internal(struct v8_library *library, const struct image *image, const char *name,
			  const GElf_Sym *symbol)
{
	if (starts_with_any(name, collector_functions, COUNT_OF(collector_functions)))
		add_activity(library, symbol, "<GC>");
	else if (starts_with(name, "8Compiler"))
		add_activity(library, symbol, "<compiler>");
	else if (strcmp(name, "7Version6major_E") == 0)
		library->major = integer_at(image, symbol->st_value);
	else if (strcmp(name, "7Version6minor_E") == 0)
		library->minor = integer_at(image, symbol->st_value);
	else if (strcmp(name, "11interpreter9Bytecodes14kBytecodeSizesE") == 0)
		take_bytecode_sizes(library,
				    file_bytes_slice(image, symbol->st_value, symbol->st_size));
}

static void read_symbols(struct v8_library *library, struct image *image)
{
	Elf_Scn *section = image_section(image, ".symtab") ?: image_section(image, ".dynsym");
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data = gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(image_elf(image), header.sh_link, symbol.st_name);
		if (!name || symbol.st_shndx == SHN_UNDEF)
			continue;
		if (starts_with(name, INTERNAL))
			take_internal(library, image, name + strlen(INTERNAL), &symbol);
		else if (starts_with(name, CONSTANT))
			v8_layout_take_constant(&library->layout, name + strlen(CONSTANT),
						integer_at(image, symbol.st_value));
	}
}

/* A stripped file has no symbol for the built-in code. It is the widest gap in the unwind table. */
static bool find_builtins(struct v8_library *library, struct image *image)
{
	enum { USUAL_ENCODINGS = 0x3b031b01, COUNT = 8, TABLE = 12, ENTRY_BYTES = 8 };
	uint64_t base, size;
	if (!image_find_section(image, ".eh_frame_hdr", &base, &size))
		return false;
	struct bytes index = file_bytes_slice(image, base, size);
	if (BYTES_GET(uint32_t, index, 0) != USUAL_ENCODINGS)
		return false;
	struct bytes table = bytes_slice(index, TABLE,
					 (uint64_t)BYTES_GET(uint32_t, index, COUNT) * ENTRY_BYTES);
	for (size_t at = ENTRY_BYTES; at < table.size; at += ENTRY_BYTES) {
		uint64_t start = base + BYTES_GET(int32_t, table, at - ENTRY_BYTES);
		uint64_t end = base + BYTES_GET(int32_t, table, at);
		if (end - start > library->builtins_end - library->builtins_start &&
		    image_code_segment(image, start) == image_code_segment(image, end)) {
			library->builtins_start = start;
			library->builtins_end = end;
		}
	}
	return library->builtins_end - library->builtins_start >= LEAST_BUILTINS_BYTES;
}

static int compare_activities(const void *a, const void *b)
{
	const struct v8_activity *left = a, *right = b;
	return COMPARE(left->start, right->start);
}

struct v8_library *v8_library_probe(struct image *image)
{
	uint64_t address;
	if (!image_find_symbol(image, CONSTANT "TaggedSize", &address, NULL))
		return NULL;
	struct v8_library *library = xcalloc(1, sizeof *library);
	library->tagged_size = integer_at(image, address);
	read_symbols(library, image);
	if (library->bytecode_sizes[0][0] == 0)
		search_bytecode_sizes(library, image);
	qsort(library->activities, library->activity_count, sizeof *library->activities,
	      compare_activities);
	library->is_known = library->tagged_size == sizeof(uint64_t) &&
			    v8_layout_complete(&library->layout, library->major, library->minor) &&
			    find_builtins(library, image);
	return library;
}

static int compare_to_activity(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct v8_activity *activity = item;
	return address < activity->start ? -1 : address >= activity->end;
}

const char *v8_library_marker_at(const struct v8_library *library, uint64_t address)
{
	const struct v8_activity *found =
		bsearch(&address, library->activities, library->activity_count,
			sizeof *library->activities, compare_to_activity);
	return found ? found->marker : NULL;
}
