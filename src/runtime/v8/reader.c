#include "runtime/v8/reader.h"

#include "base/alloc.h"

enum {
	MOST_RECORD_BYTES = 64 << 20,
	RECORD_OVERHEAD_BYTES = 64, /* in the allocator and the maps */
	MOST_ARRAY_BYTES = 16 << 20,
};

enum { TABLE_BUFFER, CODE_BUFFER };

void v8_reader_init(struct v8_reader *reader, const struct v8_library *library,
		    const struct memory *memory)
{
	reader->library = library;
	reader->layout = reader->heap.layout = &library->layout;
	reader->heap.memory = memory;
}

static void free_records(struct v8_reader *reader)
{
	struct map *maps[] = {&reader->scripts, &reader->functions, &reader->functions_by_bytecode,
			      &reader->places,	&reader->codes,	    &reader->sites};
	for (size_t i = 0; i < COUNT_OF(maps); i++)
		map_deinit(maps[i]);
	array_for_each (record, &reader->records)
		free(*record);
	array_deinit(&reader->records);
	reader->record_bytes = 0;
}

void v8_reader_deinit(struct v8_reader *reader)
{
	free_records(reader);
	v8_heap_deinit(&reader->heap);
	for (size_t i = 0; i < COUNT_OF(reader->buffers); i++)
		array_deinit(&reader->buffers[i]);
}

void v8_reader_refresh(struct v8_reader *reader)
{
	if (reader->record_bytes > MOST_RECORD_BYTES)
		free_records(reader);
	v8_heap_refresh(&reader->heap);
}

void *v8_reader_allocate(struct v8_reader *reader, size_t size)
{
	void *record = xcalloc(1, size);
	array_push(&reader->records, record);
	reader->record_bytes += size + RECORD_OVERHEAD_BYTES;
	return record;
}

const char *v8_reader_keep(struct v8_reader *reader, const char *text)
{
	size_t size = strlen(text) + 1;
	return memcpy(v8_reader_allocate(reader, size), text, size);
}

static struct bytes read_into(struct v8_reader *reader, size_t buffer, uint64_t address,
			      size_t size)
{
	if (size == 0 || size > MOST_ARRAY_BYTES)
		return (struct bytes){0};
	array_reserve(&reader->buffers[buffer], size);
	uint8_t *bytes = reader->buffers[buffer].items;
	return (struct bytes){bytes, memory_read_some(reader->heap.memory, address, bytes, size)};
}

static struct bytes read_contents(struct v8_reader *reader, size_t buffer, struct v8_object array,
				  int start)
{
	size_t length = (size_t)v8_length(&reader->heap, array);
	struct bytes contents = read_into(reader, buffer, array.address + start, length);
	return contents.size == length ? contents : (struct bytes){0};
}

struct bytes v8_read_memory(struct v8_reader *reader, uint64_t address, size_t size)
{
	return read_into(reader, CODE_BUFFER, address, size);
}

struct bytes v8_read_table(struct v8_reader *reader, struct v8_object array)
{
	bool is_table = array.type == reader->layout->type.byte_array ||
			array.type == reader->layout->type.trusted_byte_array;
	return is_table ? read_contents(reader, TABLE_BUFFER, array, V8_ARRAY_START)
			: (struct bytes){0};
}

struct bytes v8_read_bytecode(struct v8_reader *reader, struct v8_object bytecode)
{
	return bytecode.type == reader->layout->type.bytecode
		       ? read_contents(reader, CODE_BUFFER, bytecode,
				       reader->layout->bytecode.start)
		       : (struct bytes){0};
}
