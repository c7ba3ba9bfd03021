#include "runtime/python/repr.h"

#include "base/cleanup.h"
#include "runtime/python/dict.h"
#include "runtime/python/object_layout.h"

#include <inttypes.h>

#define HEAP_TYPE_FLAG (UINT64_C(1) << 9)
#define METATYPE_FLAG (UINT64_C(1) << 31)

enum { WORD = sizeof(uint64_t), DEPTH_LIMIT = 6, ENTRY_LIMIT = 1024, TYPE_NAME_LIMIT = 80 };

struct repr_writer {
	struct repr_line *line;
	struct python_memory target;
	uint64_t containers[DEPTH_LIMIT]; /* that are being written, outermost first */
	size_t depth;
};

struct object_type {
	char name[TYPE_NAME_LIMIT + 1];
	bool is_static; /* so it is not a class that only has a built-in type's name */
};

static void put_object(struct repr_writer *writer, uint64_t object);

static bool read_type(struct python_memory target, uint64_t object, struct object_type *type)
{
	if (object % WORD || !python_is_referenced(target, object))
		return false;
	uint64_t address = python_type_of(target, object);
	uint64_t metatype = python_type_of(target, address);
	if (!(python_read_field(target, metatype, TYPE_FLAGS_AT) & METATYPE_FLAG))
		return false;
	*type = (struct object_type){
		.is_static = !(python_read_field(target, address, TYPE_FLAGS_AT) & HEAP_TYPE_FLAG)};
	memory_read_some(target.memory, python_read_field(target, address, TYPE_NAME_AT),
			 type->name, TYPE_NAME_LIMIT);
	return type->name[0];
}

static void put_type_name(struct repr_line *line, const struct object_type *type)
{
	AUTO_FREE char *name = utf8_printable(type->name);
	repr_put(line, name);
}

static void put_separator(struct repr_writer *writer, uint64_t index)
{
	repr_put(writer->line, index > 0 ? ", " : "");
}

static void put_rest(struct repr_writer *writer, uint64_t written, uint64_t size)
{
	if (written >= size)
		return;
	put_separator(writer, written);
	repr_put(writer->line, REPR_ELLIPSIS);
}

static void put_array(struct repr_writer *writer, uint64_t items, uint64_t size)
{
	for (uint64_t i = 0; i < size && !writer->line->is_cut; i++) {
		put_separator(writer, i);
		put_object(writer, python_read_word(writer->target, items, (int64_t)i * WORD));
	}
}

static void put_list_items(struct repr_writer *writer, uint64_t list, uint64_t size)
{
	put_array(writer, python_read_field(writer->target, list, LIST_ITEMS_AT), size);
}

static void put_tuple_items(struct repr_writer *writer, uint64_t tuple, uint64_t size)
{
	put_array(writer, tuple + (uint64_t)writer->target.layout->at.tuple_items, size);
	repr_put(writer->line, size == 1 ? "," : "");
}

static void put_dict_items(struct repr_writer *writer, uint64_t dict, uint64_t size)
{
	AUTO_ARRAY dict_item_list items = {0};
	python_dict_items(writer->target, dict, ENTRY_LIMIT, &items);
	for (size_t i = 0; i < items.count && !writer->line->is_cut; i++) {
		put_separator(writer, i);
		put_object(writer, items.items[i].key);
		repr_put(writer->line, ": ");
		put_object(writer, items.items[i].value);
	}
	put_rest(writer, items.count, size);
}

static void put_set_items(struct repr_writer *writer, uint64_t set, uint64_t size)
{
	struct python_memory target = writer->target;
	uint64_t table = python_read_field(target, set, SET_TABLE_AT), written = 0;
	uint64_t last = MIN(python_read_field(target, set, SET_MASK_AT), ENTRY_LIMIT);
	for (uint64_t i = 0; i <= last && written < size && !writer->line->is_cut; i++) {
		struct set_slot slot;
		if (!memory_read(target.memory, table + i * sizeof slot, &slot, sizeof slot))
			break;
		if (!set_slot_is_used(slot))
			continue;
		put_separator(writer, written++);
		put_object(writer, slot.key);
	}
	put_rest(writer, written, size);
}

static const struct container_type {
	const char *name, *open, *close, *empty;
	int size_at;
	void (*put_items)(struct repr_writer *writer, uint64_t object, uint64_t size);
} container_types[] = {
	{"list", "[", "]", "[]", LENGTH_AT, put_list_items},
	{"tuple", "(", ")", "()", LENGTH_AT, put_tuple_items},
	{"dict", "{", "}", "{}", LENGTH_AT, put_dict_items},
	{"set", "{", "}", "set()", SET_USED_AT, put_set_items},
	{"frozenset", "frozenset({", "})", "frozenset()", SET_USED_AT, put_set_items},
};

static bool is_being_written(const struct repr_writer *writer, uint64_t object)
{
	for (size_t i = 0; i < writer->depth; i++)
		if (writer->containers[i] == object)
			return true;
	return false;
}

static bool put_container(struct repr_writer *writer, const struct container_type *type,
			  uint64_t object)
{
	uint64_t size = python_read_field(writer->target, object, type->size_at);
	if (size > UINT32_MAX)
		return false;
	if (size == 0) {
		repr_put(writer->line, type->empty);
		return true;
	}
	repr_put(writer->line, type->open);
	if (is_being_written(writer, object)) {
		repr_put(writer->line, "...");
	} else if (writer->depth == DEPTH_LIMIT) {
		repr_put(writer->line, REPR_ELLIPSIS);
	} else {
		writer->containers[writer->depth++] = object;
		type->put_items(writer, object, size);
		writer->depth--;
	}
	repr_put(writer->line, type->close);
	return true;
}

static bool repr_none(struct repr_line *line, struct python_memory target, uint64_t object)
{
	(void)target, (void)object;
	repr_put(line, "None");
	return true;
}

static bool repr_cell(struct repr_line *line, struct python_memory target, uint64_t cell)
{
	uint64_t contents = python_read_field(target, cell, CELL_VALUE_AT);
	struct object_type type;
	if (!contents) {
		repr_printf(line, "<cell at 0x%" PRIx64 ": empty>", cell);
		return true;
	}
	if (!read_type(target, contents, &type))
		return false;
	repr_printf(line, "<cell at 0x%" PRIx64 ": ", cell);
	put_type_name(line, &type);
	repr_printf(line, " object at 0x%" PRIx64 ">", contents);
	return true;
}

static const struct {
	const char *name;
	bool (*put)(struct repr_line *line, struct python_memory target, uint64_t object);
} scalar_types[] = {
	{"NoneType", repr_none}, {"bool", repr_bool},		{"int", repr_int},
	{"float", repr_float},	 {"complex", repr_complex},	{"str", repr_str},
	{"bytes", repr_bytes},	 {"bytearray", repr_bytearray}, {"cell", repr_cell},
};

static bool put_typed(struct repr_writer *writer, uint64_t object, const struct object_type *type)
{
	for (size_t i = 0; type->is_static && i < COUNT_OF(scalar_types); i++)
		if (strcmp(type->name, scalar_types[i].name) == 0)
			return scalar_types[i].put(writer->line, writer->target, object);
	for (size_t i = 0; type->is_static && i < COUNT_OF(container_types); i++)
		if (strcmp(type->name, container_types[i].name) == 0)
			return put_container(writer, &container_types[i], object);
	repr_put(writer->line, "<");
	put_type_name(writer->line, type);
	repr_printf(writer->line, " at 0x%" PRIx64 ">", object);
	return true;
}

static void put_object(struct repr_writer *writer, uint64_t object)
{
	struct object_type type;
	if (!read_type(writer->target, object, &type) || !put_typed(writer, object, &type))
		repr_put(writer->line, "<unreadable>");
}

void repr_object(struct repr_line *line, struct python_memory target, uint64_t object)
{
	put_object(&(struct repr_writer){.line = line, .target = target}, object);
}
