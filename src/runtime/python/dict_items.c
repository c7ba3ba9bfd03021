#include "runtime/python/dict_items.h"

#include "base/alloc.h"
#include "base/cleanup.h"

/* Counted from the end of PyObject. */
enum { DICT_SIZE_AT = 0, DICT_KEYS_AT = 16, DICT_VALUES_AT = 24 };

/* PyDictKeysObject, in 3.10 and since: a header, the hash table's indices, then the entries. */
enum { OLD_SLOTS_AT = 8, OLD_COUNT_AT = 32, OLD_INDICES_AT = 40 };
enum { LOG2_INDEX_BYTES_AT = 9, KIND_AT = 10, COUNT_AT = 24, INDICES_AT = 32, KIND_GENERAL = 0 };

enum { WORD = sizeof(uint64_t), VALUES_HEADER_SIZE = 8, ORDER_BEFORE_VALUES = 3 };

/* Each entry ends with a key and a value. */
struct entry_table {
	uint64_t address, count;
	size_t width; /* in words */
};

static struct entry_table locate_entries(struct python_memory target, uint64_t keys)
{
	uint8_t header[OLD_INDICES_AT];
	if (!keys || !memory_read(target.memory, keys, header, sizeof header))
		return (struct entry_table){.width = 2};
	if (!target.layout->frames_are_objects)
		return (struct entry_table){
			keys + INDICES_AT + (UINT64_C(1) << (header[LOG2_INDEX_BYTES_AT] & 63)),
			word_at(header, COUNT_AT), header[KIND_AT] == KIND_GENERAL ? 3 : 2};
	uint64_t slots = word_at(header, OLD_SLOTS_AT);
	uint64_t index_size = slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4;
	return (struct entry_table){keys + OLD_INDICES_AT + slots * index_size,
				    word_at(header, OLD_COUNT_AT), 3};
}

static uint8_t read_byte(struct python_memory target, uint64_t address)
{
	uint8_t byte;
	return memory_read(target.memory, address, &byte, 1) ? byte : UINT8_MAX;
}

/* Instances of a class share their keys. From 3.11, each has an order of its own. */
static size_t shared_index(struct python_memory target, uint64_t values, size_t position)
{
	if (target.layout->attributes == ATTRIBUTES_IN_DICT)
		return position;
	if (target.layout->attributes != ATTRIBUTES_INLINE)
		return read_byte(target, values - ORDER_BEFORE_VALUES - position);
	uint64_t capacity = read_byte(target, values);
	return read_byte(target, values + VALUES_HEADER_SIZE + capacity * WORD + position);
}

void python_dict_items(struct python_memory target, uint64_t dict, size_t entry_limit,
		       dict_item_list *items)
{
	struct entry_table table =
		locate_entries(target, python_read_field(target, dict, DICT_KEYS_AT));
	size_t count = MIN(table.count, entry_limit);
	AUTO_FREE uint64_t *words = xcalloc(count + 1, table.width * WORD);
	items->count = 0;
	if (!memory_read(target.memory, table.address, words, count * table.width * WORD))
		return;
	uint64_t values = python_read_field(target, dict, DICT_VALUES_AT);
	uint64_t size = python_read_field(target, dict, DICT_SIZE_AT);
	size_t header = target.layout->attributes == ATTRIBUTES_INLINE ? VALUES_HEADER_SIZE : 0;
	for (size_t position = 0; position < count && items->count < size; position++) {
		size_t index = values ? shared_index(target, values, position) : position;
		if (index >= count)
			return;
		const uint64_t *end = words + (index + 1) * table.width;
		struct dict_item item = {end[-2], end[-1]};
		if (values)
			item.value =
				python_read_word(target, values, (int64_t)(header + index * WORD));
		if (item.key && item.value)
			array_push(items, item);
	}
}
