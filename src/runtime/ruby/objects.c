#include "runtime/ruby/objects.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <string.h>

enum {
	TYPE_MASK = 0x1f,
	INTERNAL_TYPE_MASK = 0xf << 12,
	LOWEST_OBJECT = 4096,

	STRING_IS_ON_HEAP = 1 << 13,
	STRING_LENGTH_AT = 16,
	STRING_BYTES_AT = 24,
	STRING_LIMIT = 4096,

	ARRAY_IS_EMBEDDED = 1 << 13,
	ARRAY_LENGTH_AT = 16, /* or else the embedded items */
	ARRAY_ITEMS_AT = 32,

	SYMBOLS_PAGES_AT = 16,
	SYMBOLS_IN_A_PAGE = 512,
	LAST_OPERATOR_ID = 0xff,
	ID_SCOPE_BITS = 4,
};

static uint64_t flags_of(struct ruby_memory target, uint64_t value)
{
	return value % RUBY_WORD == 0 && value >= LOWEST_OBJECT ? ruby_word(target, value) : 0;
}

enum ruby_type ruby_type_of(struct ruby_memory target, uint64_t value)
{
	uint64_t flags = flags_of(target, value), type = flags & TYPE_MASK;
	return (enum ruby_type)(type == RUBY_INTERNAL ? type | (flags & INTERNAL_TYPE_MASK) : type);
}

static char *read_text(struct ruby_memory target, uint64_t address, uint64_t length)
{
	static const char cut[] = "...";
	size_t size = MIN(length, STRING_LIMIT);
	AUTO_FREE char *text = xcalloc(size + sizeof cut, 1);
	if (size > 0 && !memory_read(target.memory, address, text, size))
		return NULL;
	if (size < length)
		memcpy(text + size, cut, sizeof cut);
	return TAKE(text);
}

char *ruby_string(struct ruby_memory target, uint64_t value)
{
	uint64_t flags = flags_of(target, value);
	if ((flags & TYPE_MASK) != RUBY_STRING)
		return NULL;
	if (!(flags & STRING_IS_ON_HEAP) && target.vm->layout->has_fixed_slots)
		return read_text(target, value + STRING_LENGTH_AT, flags >> 14 & 0x1f);
	uint64_t bytes = value + STRING_BYTES_AT;
	return read_text(target, flags & STRING_IS_ON_HEAP ? ruby_word(target, bytes) : bytes,
			 ruby_word(target, value + STRING_LENGTH_AT));
}

uint64_t ruby_array_item(struct ruby_memory target, uint64_t array, uint64_t index)
{
	uint64_t flags = flags_of(target, array);
	if ((flags & TYPE_MASK) != RUBY_ARRAY)
		return 0;
	uint64_t length = flags >> 15 & (target.vm->layout->has_fixed_slots ? 0x3 : 0x7f);
	uint64_t items = array + ARRAY_LENGTH_AT;
	if (!(flags & ARRAY_IS_EMBEDDED)) {
		length = ruby_word(target, array + ARRAY_LENGTH_AT);
		items = ruby_word(target, array + ARRAY_ITEMS_AT);
	}
	return index < length ? ruby_word(target, items + index * RUBY_WORD) : 0;
}

/* Each page is an array of pairs: a string and its symbol. */
char *ruby_id_name(struct ruby_memory target, uint64_t id)
{
	uint64_t serial = id > LAST_OPERATOR_ID ? id >> ID_SCOPE_BITS : id;
	uint64_t pages = ruby_word(target, target.vm->symbols + SYMBOLS_PAGES_AT);
	uint64_t page = ruby_array_item(target, pages, serial / SYMBOLS_IN_A_PAGE);
	return ruby_string(target, ruby_array_item(target, page, serial % SYMBOLS_IN_A_PAGE * 2));
}

bool ruby_id_is(struct ruby_memory target, uint64_t id, const char *name)
{
	AUTO_FREE char *found = ruby_id_name(target, id);
	return found && strcmp(found, name) == 0;
}
