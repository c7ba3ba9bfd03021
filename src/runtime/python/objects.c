#include "runtime/python/objects.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "runtime/python/object_layout.h"
#include "runtime/words.h"

/* Counted from the end of PyObject. */
enum { TYPE_AT = -8, STRING_STATE_AT = 16, BYTES_AT = 16 };

/* Without a GIL, an object's own thread counts its references apart from the others. */
enum { LOCAL_COUNT_AT = 12, SHARED_COUNT_AT = 16, SHARED_COUNT_SHIFT = 2 };

/* A string's state, from its kind up. */
enum { KIND_MASK = 7, COMPACT_BIT = 8, ASCII_BIT = 16 };

/* From 3.14, it marks a reference on the stack that is not counted, and the null reference. */
enum { BORROWED_TAG = 1 };

enum { TEXT_LIMIT = 1 << 16, UNICODE_ELLIPSIS = 0x2026 };

uint64_t python_read_word(struct python_memory target, uint64_t base, int64_t offset)
{
	return base ? read_word(target.memory, base + offset) : 0;
}

int32_t python_read_int(struct python_memory target, uint64_t base, int64_t offset)
{
	return base ? (int32_t)read_uint32(target.memory, base + offset) : 0;
}

bool python_is_referenced(struct python_memory target, uint64_t object)
{
	if (!target.layout->free_threaded)
		return python_read_int(target, object, 0) != 0;
	return python_read_int(target, object, LOCAL_COUNT_AT) != 0 ||
	       python_read_word(target, object, SHARED_COUNT_AT) >> SHARED_COUNT_SHIFT != 0;
}

uint64_t python_type_of(struct python_memory target, uint64_t object)
{
	return python_read_word(target, object, target.layout->at.object_size + TYPE_AT);
}

bool python_type_is(struct python_memory target, uint64_t type, const char *name)
{
	char found[32];
	size_t size = MIN(strlen(name) + 1, sizeof found);
	uint64_t text =
		python_read_word(target, type, target.layout->at.object_size + TYPE_NAME_AT);
	return text && memory_read(target.memory, text, found, size) && !memcmp(found, name, size);
}

uint64_t python_read_field(struct python_memory target, uint64_t object, int64_t offset)
{
	return python_read_word(target, object, target.layout->at.object_size + offset);
}

uint64_t python_tuple_item(struct python_memory target, uint64_t tuple, uint64_t index)
{
	return python_read_word(
		target, tuple, (int64_t)(target.layout->at.tuple_items + index * sizeof(uint64_t)));
}

uint64_t python_frame_variable(struct python_memory target, uint64_t frame, uint64_t index)
{
	uint64_t offset = target.layout->at.frame_variables + index * sizeof(uint64_t);
	return python_read_word(target, frame, (int64_t)offset) & ~(uint64_t)BORROWED_TAG;
}

bool python_locate_string(struct python_memory target, uint64_t object,
			  struct python_contents *contents)
{
	const struct python_offsets *at = &target.layout->at;
	uint8_t header[STRING_STATE_AT + sizeof(int32_t)];
	if (!object || !memory_read(target.memory, object + at->object_size, header, sizeof header))
		return false;

	uint32_t state =
		(uint32_t)int_at(header, STRING_STATE_AT) >> target.layout->string_kind_shift;
	contents->length = word_at(header, LENGTH_AT);
	contents->unit = state & KIND_MASK;
	if (!(state & COMPACT_BIT)) /* an instance of a subclass */
		contents->address = python_read_word(target, object, at->string.compact_size);
	else if (state & ASCII_BIT)
		contents->address = object + at->string.ascii_size;
	else
		contents->address = object + at->string.compact_size;
	return contents->length <= INT32_MAX &&
	       (contents->unit == 1 || contents->unit == 2 || contents->unit == 4);
}

bool python_locate_bytes(struct python_memory target, uint64_t object,
			 struct python_contents *contents)
{
	uint64_t body = object + target.layout->at.object_size;
	*contents = (struct python_contents){.address = body + BYTES_AT, .unit = 1};
	return object &&
	       memory_read(target.memory, body + LENGTH_AT, &contents->length, sizeof(uint64_t)) &&
	       contents->length <= INT32_MAX;
}

char *python_read_text(struct python_memory target, struct python_contents contents)
{
	size_t length = MIN(contents.length, TEXT_LIMIT);
	AUTO_FREE uint8_t *units = xcalloc(length + 1, contents.unit);
	if (!memory_read(target.memory, contents.address, units, length * contents.unit))
		return NULL;

	char *text = xcalloc(length + 2, UTF8_MAX_BYTES);
	size_t size = 0;
	for (size_t i = 0; i < length; i++) {
		uint32_t character = 0;
		memcpy(&character, units + i * contents.unit, contents.unit); /* little-endian */
		size += utf8_write(character ? character : UNICODE_REPLACEMENT, text + size);
	}
	if (length < contents.length)
		size += utf8_write(UNICODE_ELLIPSIS, text + size);
	return xreallocarray(text, size + 1, 1);
}

char *python_read_string(struct python_memory target, uint64_t object)
{
	struct python_contents contents;
	return python_locate_string(target, object, &contents) ? python_read_text(target, contents)
							       : NULL;
}
