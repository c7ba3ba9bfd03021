#include "runtime/python/dict.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/python/object_layout.h"

/* Counted from the end of PyObject. */
enum { DICT_SIZE_AT = 0, DICT_KEYS_AT = 16, DICT_VALUES_AT = 24, MODULE_DICT_AT = 0 };

/* PyDictKeysObject, in 3.10 and since: a header, the hash table's indices, then the entries. */
enum { OLD_SLOTS_AT = 8, OLD_COUNT_AT = 32, OLD_INDICES_AT = 40 };
enum { LOG2_INDEX_BYTES_AT = 9, KIND_AT = 10, COUNT_AT = 24, INDICES_AT = 32, KIND_GENERAL = 0 };

/* Counted from the start of an instance. */
enum { VALUES_POINTER_AT = -32, DICT_POINTER_AT = -24, FREE_THREADED_DICT_POINTER_AT = -8 };

enum { VALUES_HEADER_SIZE = 8, ORDER_BEFORE_VALUES = 3 };
enum { ENTRY_LIMIT = 1 << 17, WORD = sizeof(uint64_t) };
enum { KEY_LIMIT = 32, KEY_BATCH = 128, MEMBER_LIMIT = 32 };

/* Each entry is a hash, unless all keys are strings, then a key and a value. */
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

/* A copy of a whole table. */
struct dict_entries {
	uint64_t address;
	uint64_t *words;
	size_t count;
	size_t width;
};

static void entries_deinit(struct dict_entries *entries)
{
	free(entries->words);
}

static struct dict_entries read_entries(struct python_memory target, uint64_t keys)
{
	struct entry_table table = locate_entries(target, keys);
	struct dict_entries entries = {.address = table.address, .width = table.width};
	if (table.count == 0 || table.count > ENTRY_LIMIT)
		return entries;
	entries.words = xcalloc(table.count * table.width, WORD);
	if (memory_read(target.memory, table.address, entries.words,
			table.count * table.width * WORD))
		entries.count = table.count;
	return entries;
}

static bool string_equals(struct python_memory target, uint64_t string, const char *text)
{
	struct python_contents contents;
	char found[KEY_LIMIT];
	return python_locate_string(target, string, &contents) && contents.unit == 1 &&
	       contents.length == strlen(text) && contents.length <= sizeof found &&
	       memory_read(target.memory, contents.address, found, contents.length) &&
	       !memcmp(found, text, contents.length);
}

static uint64_t key_at(const struct dict_entries *entries, size_t index)
{
	return entries->words[(index + 1) * entries->width - 2];
}

static size_t find_address(const struct dict_entries *entries, uint64_t key)
{
	for (size_t i = 0; key && i < entries->count; i++)
		if (key_at(entries, i) == key)
			return i;
	return entries->count;
}

/* The lengths of the keys are read in batches, and rule out most of them. */
static size_t find_text(struct python_memory target, const struct dict_entries *entries,
			const char *text)
{
	for (size_t next = 0; next < entries->count;) {
		struct memory_range ranges[KEY_BATCH];
		uint64_t lengths[KEY_BATCH];
		size_t indices[KEY_BATCH], count = 0;
		for (; next < entries->count && count < KEY_BATCH; next++) {
			if (!key_at(entries, next))
				continue;
			uint64_t body = key_at(entries, next) + target.layout->at.object_size;
			ranges[count] =
				(struct memory_range){body + LENGTH_AT, &lengths[count], WORD};
			indices[count++] = next;
		}
		size_t known = target.memory->read(target.memory, ranges, count) / WORD;
		for (size_t i = 0; i < count; i++)
			if ((i >= known || lengths[i] == strlen(text)) &&
			    string_equals(target, key_at(entries, indices[i]), text))
				return indices[i];
	}
	return entries->count;
}

/* Instances of one class share their keys, and each has `values` of its own. */
static uint64_t find_slot(struct python_memory target, uint64_t keys, uint64_t values,
			  struct python_key *key)
{
	AUTO(entries_deinit) struct dict_entries entries = read_entries(target, keys);
	size_t index = find_address(&entries, key->string);
	if (index >= entries.count)
		index = find_text(target, &entries, key->text);
	if (index >= entries.count)
		return 0;
	key->string = key_at(&entries, index);
	uint64_t first = target.layout->attributes == ATTRIBUTES_INLINE ? VALUES_HEADER_SIZE : 0;
	return values ? values + first + index * WORD
		      : entries.address + ((index + 1) * entries.width - 1) * WORD;
}

static uint64_t find_dict_slot(struct python_memory target, uint64_t dict, struct python_key *key)
{
	return find_slot(target, python_read_field(target, dict, DICT_KEYS_AT),
			 python_read_field(target, dict, DICT_VALUES_AT), key);
}

uint64_t python_dict_get_key(struct python_memory target, uint64_t dict, struct python_key *key)
{
	return python_read_word(target, find_dict_slot(target, dict, key), 0);
}

uint64_t python_dict_get(struct python_memory target, uint64_t dict, const char *key)
{
	return python_dict_get_key(target, dict, &(struct python_key){.text = key});
}

uint64_t python_dict_get_object(struct python_memory target, uint64_t dict, uint64_t key)
{
	AUTO(entries_deinit)
	struct dict_entries entries =
		read_entries(target, python_read_field(target, dict, DICT_KEYS_AT));
	size_t index = find_address(&entries, key);
	return index < entries.count ? entries.words[(index + 1) * entries.width - 1] : 0;
}

uint64_t python_dict_get_number(struct python_memory target, uint64_t dict, uint64_t key)
{
	AUTO(entries_deinit)
	struct dict_entries entries =
		read_entries(target, python_read_field(target, dict, DICT_KEYS_AT));
	for (size_t i = 0; i < entries.count && entries.width == 3; i++) {
		const uint64_t *entry = entries.words + i * entries.width;
		if (entry[0] == key && entry[2])
			return entry[2];
	}
	return 0;
}

uint64_t python_dict_size(struct python_memory target, uint64_t dict)
{
	return python_read_field(target, dict, DICT_SIZE_AT);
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

uint64_t python_module_dict(struct python_memory target, uint64_t module)
{
	return python_read_field(target, module, MODULE_DICT_AT);
}

uint64_t python_attribute_slot(struct python_memory target, uint64_t object,
			       struct python_key *name)
{
	const struct python_layout *layout = target.layout;
	uint64_t type = python_type_of(target, object), values = 0;
	uint64_t flags = python_read_field(target, type, TYPE_FLAGS_AT);
	if (layout->attributes == ATTRIBUTES_IN_DICT || !(flags & TYPE_MANAGED_DICT)) {
		int64_t offset = (int64_t)python_read_field(target, type, TYPE_DICT_OFFSET_AT);
		return offset > 0 ? find_dict_slot(target, python_read_word(target, object, offset),
						   name)
				  : 0;
	}

	int64_t dict_at = layout->free_threaded ? FREE_THREADED_DICT_POINTER_AT : DICT_POINTER_AT;
	uint64_t dict = python_read_word(target, object, dict_at);
	if (layout->attributes == ATTRIBUTES_DICT_OR_VALUES)
		values = python_read_word(target, object, VALUES_POINTER_AT);
	else if (layout->attributes == ATTRIBUTES_TAGGED && dict & 1)
		values = dict + 1;
	else if (layout->attributes == ATTRIBUTES_INLINE && flags & TYPE_INLINE_VALUES && !dict)
		values = object + python_read_field(target, type, TYPE_SIZE_AT);
	if (!values)
		return find_dict_slot(target, dict, name);
	return find_slot(target, python_read_word(target, type, layout->at.type.cached_keys),
			 values, name);
}

/* For a name in the __slots__ of the object's own class, whose length is their number. */
static uint64_t find_member(struct python_memory target, uint64_t object, const char *name)
{
	struct {
		uint64_t name, type, offset, flags, doc;
	} members[MEMBER_LIMIT];
	uint64_t type = python_type_of(target, object);
	size_t count = MIN(python_read_field(target, type, LENGTH_AT), MEMBER_LIMIT);
	size_t size = MIN(strlen(name) + 1, KEY_LIMIT);
	if (count == 0 ||
	    !memory_read(target.memory, python_read_field(target, type, TYPE_MEMBERS_AT), members,
			 count * sizeof *members))
		return 0;
	for (size_t i = 0; i < count; i++) {
		char found[KEY_LIMIT];
		if (memory_read(target.memory, members[i].name, found, size) &&
		    !memcmp(found, name, size))
			return object + members[i].offset;
	}
	return 0;
}

uint64_t python_attribute(struct python_memory target, uint64_t object, struct python_key *name)
{
	uint64_t slot = python_attribute_slot(target, object, name)
				?: find_member(target, object, name->text);
	return python_read_word(target, slot, 0);
}
