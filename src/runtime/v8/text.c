#include "runtime/v8/text.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/utf16.h"

/* A string's type is made of bits. */
enum {
	FIRST_NONSTRING_TYPE = 128,
	REPRESENTATION = 7,
	SEQUENTIAL = 0,
	CONS = 1,
	EXTERNAL = 2,
	SLICED = 3,
	THIN = 5,
	ONE_BYTE = 8,
	UNCACHED = 16, /* an external one that does not keep the address of its characters */
};

enum {
	LENGTH = 12,
	FIRST_FIELD = 16,
	SECOND_FIELD = 24,
	MOST_PIECES = 256,
	MOST_NAME_UNITS = 4096,
};

struct v8_text_reader {
	struct v8_heap *heap;
	struct v8_text *text;
	int pieces;
};

void v8_text_deinit(struct v8_text *text)
{
	free(text->units);
}

static bool is_string(struct v8_object object)
{
	return object.address && object.type < FIRST_NONSTRING_TYPE;
}

static size_t length_of(struct v8_heap *heap, struct v8_object string)
{
	return is_string(string) ? v8_uint32(heap, string.address + LENGTH) : 0;
}

static bool append_units(struct v8_text_reader *reader, uint64_t address, bool is_wide,
			 size_t start, size_t count)
{
	struct v8_text *text = reader->text;
	uint8_t *bytes = (uint8_t *)text->units + (text->length << text->is_wide);
	if (is_wide > text->is_wide ||
	    !memory_read(reader->heap->memory, address + (start << is_wide), bytes,
			 count << is_wide))
		return false;
	for (size_t i = count; is_wide < text->is_wide && i-- > 0;)
		((uint16_t *)text->units)[text->length + i] = bytes[i];
	text->length += count;
	return true;
}

static bool append(struct v8_text_reader *reader, struct v8_object string, size_t start,
		   size_t count)
{
	struct v8_heap *heap = reader->heap;
	if (count == 0)
		return true;
	if (++reader->pieces > MOST_PIECES || start + count > length_of(heap, string))
		return false;
	bool is_wide = !(string.type & ONE_BYTE);
	if ((string.type & REPRESENTATION) == SEQUENTIAL)
		return append_units(reader, string.address + FIRST_FIELD, is_wide, start, count);
	uint64_t second = v8_field_word(heap, string, SECOND_FIELD);
	if ((string.type & REPRESENTATION) == EXTERNAL)
		return !(string.type & UNCACHED) &&
		       append_units(reader, second, is_wide, start, count);

	struct v8_object first = v8_field(heap, string, FIRST_FIELD);
	if ((string.type & REPRESENTATION) == SLICED)
		return append(reader, first, start + (uint32_t)v8_small_integer(second), count);
	if ((string.type & REPRESENTATION) == THIN)
		return append(reader, first, start, count);
	size_t split = length_of(heap, first), head = MIN(count, split - MIN(start, split));
	return (string.type & REPRESENTATION) == CONS && append(reader, first, start, head) &&
	       append(reader, v8_object_at(heap, second), start + head - split, count - head);
}

static bool read_start(struct v8_text *text, struct v8_heap *heap, struct v8_object string,
		       size_t length)
{
	*text = (struct v8_text){.is_wide = !(string.type & ONE_BYTE)};
	text->units = xcalloc(length + 1, text->is_wide ? 2 : 1);
	return append(&(struct v8_text_reader){heap, text, 0}, string, 0, length);
}

bool v8_text_read(struct v8_text *text, struct v8_heap *heap, struct v8_object string, size_t most)
{
	size_t length = length_of(heap, string);
	return is_string(string) && length <= most && read_start(text, heap, string, length);
}

char *v8_text_part(const struct v8_text *text, size_t start, size_t length)
{
	const uint8_t *first = (const uint8_t *)text->units + (start << text->is_wide);
	return utf8_from_units(first, length, text->is_wide);
}

bool v8_is_empty_string(struct v8_heap *heap, struct v8_object object)
{
	return is_string(object) && length_of(heap, object) == 0;
}

char *v8_name_read(struct v8_heap *heap, struct v8_object string)
{
	AUTO(v8_text_deinit) struct v8_text text = {0};
	size_t length = MIN(length_of(heap, string), MOST_NAME_UNITS);
	return length > 0 && read_start(&text, heap, string, length)
		       ? v8_text_part(&text, 0, length)
		       : NULL;
}
