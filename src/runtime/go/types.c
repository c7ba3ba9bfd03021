#include "runtime/go/types.h"

#include <string.h>

enum { KIND_MASK = 31, KIND_POINTER = 22, KIND_STRUCT = 25, MOST_FIELDS = 256 };

/* The runtime's abi.Type, and what follows it for two kinds. */
struct descriptor {
	uint64_t size, pointer_bytes;
	uint32_t hash;
	uint8_t flags, alignment, field_alignment, kind;
	uint64_t equal, collector_data;
	int32_t name, pointer_type;
	union {
		uint64_t element;
		struct {
			uint64_t package, fields, field_count;
		};
	};
};

struct field_descriptor {
	uint64_t name, type, offset;
};

/* The length is a varint, which is one byte for any name that fits. */
struct short_name {
	uint8_t flags, length;
	char text[GO_LONGEST_FIELD_NAME];
};

static struct descriptor read_descriptor(const struct memory *memory, uint64_t type)
{
	struct descriptor descriptor = {0};
	memory_read_some(memory, type, &descriptor, sizeof descriptor);
	descriptor.kind &= KIND_MASK;
	return descriptor;
}

uint64_t go_type_size(const struct memory *memory, uint64_t type)
{
	return read_descriptor(memory, type).size;
}

uint64_t go_type_pointed_to(const struct memory *memory, uint64_t pointer_type)
{
	struct descriptor descriptor = read_descriptor(memory, pointer_type);
	return descriptor.kind == KIND_POINTER ? descriptor.element : 0;
}

static struct go_field read_field(const struct memory *memory, struct field_descriptor descriptor)
{
	struct go_field field = {.type = descriptor.type, .offset = descriptor.offset};
	struct short_name name = {0};
	memory_read_some(memory, descriptor.name, &name, sizeof name);
	if (name.length <= sizeof name.text)
		memcpy(field.name, name.text, name.length);
	return field;
}

go_field_list go_type_fields(const struct memory *memory, uint64_t type)
{
	struct descriptor descriptor = read_descriptor(memory, type);
	struct field_descriptor stored[MOST_FIELDS];
	go_field_list fields = {0};
	if (descriptor.kind == KIND_STRUCT && descriptor.field_count <= MOST_FIELDS &&
	    memory_read(memory, descriptor.fields, stored, descriptor.field_count * sizeof *stored))
		for (size_t i = 0; i < descriptor.field_count; i++)
			array_push(&fields, read_field(memory, stored[i]));
	return fields;
}

struct go_field go_field_named(const go_field_list *fields, const char *name)
{
	array_for_each (field, fields)
		if (strcmp(field->name, name) == 0)
			return *field;
	return (struct go_field){0};
}
