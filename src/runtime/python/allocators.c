#include "runtime/python/allocators.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <string.h>

/* PyMemAllocatorEx: a context, then malloc, calloc, realloc and free. */
struct allocator_table {
	uint64_t context;
	uint64_t functions[4];
};

/* What the debug hooks would call. Unless those are on, it is the default of each domain. */
struct debug_tables {
	struct {
		uint64_t id;
		struct allocator_table table;
	} raw, mem, object;
};

enum {
	WORD = sizeof(uint64_t),
	FIRST_MINOR_WITH_TABLES_IN_RUNTIME = 12,
	FIRST_MINOR_TO_KEEP_INTS = 14,
	SMALL_REQUEST_THRESHOLD = 512,
	RUNTIME_HEAD_BYTES = 4096,
	MOST_DATA_BYTES = 64 << 20,
};

struct data {
	uint64_t address;
	size_t size;
	char *bytes;
};

static const struct debug_tables *find_debug_tables(struct data data)
{
	for (size_t at = 0; at + sizeof(struct debug_tables) <= data.size; at += WORD) {
		const struct debug_tables *debug = (const void *)(data.bytes + at);
		if (debug->raw.id == 'r' && debug->mem.id == 'm' && debug->object.id == 'o')
			return debug;
	}
	return NULL;
}

static bool are_equal(const struct allocator_table *a, const struct allocator_table *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

static size_t count_copies(struct data data, const struct allocator_table *table)
{
	size_t count = 0;
	for (size_t at = 0; at + sizeof *table <= data.size; at += WORD)
		count += are_equal((const void *)(data.bytes + at), table);
	return count;
}

/* From 3.12 the three tables in use come just before the debug tables. */
static void take_neighbours(struct object_allocators *found, struct data data,
			    const struct debug_tables *debug)
{
	size_t at = (size_t)((const char *)debug - data.bytes);
	if (at < 3 * sizeof(struct allocator_table))
		return;
	const struct allocator_table *raw = (const struct allocator_table *)debug - 3,
				     *object = raw + 2;
	found->are_unknown = object->context != 0;
	for (size_t i = 0; i < 2 && !found->are_unknown && !are_equal(raw, object); i++)
		found->tables[i] = data.address + at - (2 - i) * sizeof *raw;
}

/* Before that they are variables of their own, and the two that matter have the same default. */
static void search_variables(struct object_allocators *found, struct data data,
			     const struct debug_tables *debug)
{
	uint64_t defaults[3];
	size_t default_count = 0;
	for (size_t at = 0; at + sizeof(struct allocator_table) <= data.size; at += WORD) {
		const struct allocator_table *table = (const void *)(data.bytes + at);
		if (table >= &debug->raw.table && table <= &debug->object.table)
			continue;
		if (are_equal(table, &debug->object.table) && default_count < COUNT_OF(defaults))
			defaults[default_count++] = data.address + at;
	}
	if (default_count == COUNT_OF(found->tables))
		memcpy(found->tables, defaults, sizeof found->tables);
	found->are_unknown = !found->tables[0] && count_copies(data, &debug->raw.table) <= 3;
}

/* pymalloc, over a raw domain that is malloc itself. */
static bool uses_defaults(const struct object_allocators *found, struct data data,
			  const struct debug_tables *debug)
{
	return are_equal((const void *)(data.bytes + (found->tables[1] - data.address)),
			 &debug->object.table) &&
	       count_copies(data, &debug->raw.table) > 1;
}

static void describe_arenas(struct object_allocators *found, const struct runtime *runtime,
			    uint64_t allocator)
{
	const Elf64_Phdr *code = image_code_segment(runtime->image, allocator - runtime->bias);
	if (!code)
		return;
	found->largest_in_arena = SMALL_REQUEST_THRESHOLD;
	found->code_start = code->p_vaddr + runtime->bias;
	found->code_size = code->p_memsz;
}

static uint64_t address_of(const struct runtime *runtime, const char *symbol)
{
	uint64_t address;
	return image_find_symbol(runtime->image, symbol, &address, NULL) ? address + runtime->bias
									 : 0;
}

static struct free_lists describe_free_lists(const struct python_runtime *python,
					     const struct runtime *runtime)
{
	const struct python_offsets *at = &python->layout.at;
	return (struct free_lists){
		.interpreters = python->address + (uint64_t)at->runtime.interpreters,
		.main_interpreter = python->free_threaded
					    ? NO_MAIN_INTERPRETER
					    : python_main_interpreter(python, runtime->memory),
		.types = {address_of(runtime, "PyDict_Type"), address_of(runtime, "PyList_Type"),
			  address_of(runtime, "PyTuple_Type"), address_of(runtime, "PyFloat_Type"),
			  python->minor >= FIRST_MINOR_TO_KEEP_INTS
				  ? address_of(runtime, "PyLong_Type")
				  : 0},
		.thread_state = address_of(runtime, "PyThreadState_GetUnchecked")
					?: address_of(runtime, "_PyThreadState_UncheckedGet"),
		.frame_holder_offset = at->thread.frame ? 0 : at->thread.cframe,
		.frame_offset = at->thread.frame ?: at->cframe.frame,
		.instruction_offset = at->frame.instruction,
		.instruction_is_index = python->layout.frames_are_objects,
	};
}

struct object_allocators python_find_allocators(const struct python_runtime *python,
						const struct runtime *runtime)
{
	struct object_allocators found = {
		.free_lists = describe_free_lists(python, runtime),
		.are_unknown = true,
		.shutdown_flag = python->address + (uint64_t)python->layout.at.runtime.finalizing};
	bool is_in_runtime = python->minor >= FIRST_MINOR_WITH_TABLES_IN_RUNTIME;
	uint64_t address = python->address - runtime->bias, size = RUNTIME_HEAD_BYTES;
	if (!is_in_runtime && (!image_find_section(runtime->image, ".data", &address, &size) ||
			       size > MOST_DATA_BYTES))
		return found;

	AUTO_FREE char *bytes = xcalloc(size + 1, 1);
	struct data data = {address + runtime->bias, .bytes = bytes};
	data.size = memory_read_some(runtime->memory, data.address, bytes, size);
	const struct debug_tables *debug = find_debug_tables(data);
	if (debug)
		(is_in_runtime ? take_neighbours : search_variables)(&found, data, debug);
	if (found.tables[0] && !python->free_threaded && uses_defaults(&found, data, debug))
		describe_arenas(&found, runtime, debug->object.table.functions[0]);
	return found;
}
