#include "runtime/hotspot/objects.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "runtime/hotspot/machine.h"
#include "runtime/utf16.h"

enum {
	MOST_SUPERCLASSES = 32,
	MOST_FIELD_TABLE_BYTES = 4096,
	MOST_CHARACTERS = 512,
	MARK_BYTES = 8,
	FIRST_VERSION_WITH_PACKED_ARRAYS = 23,
};

/* Up to 20, a field is six 16-bit numbers. From 21, three of its flags each add a number. */
enum { SLOT_NAME = 1, SLOT_OFFSET = 4, SLOT_COUNT = 6, OFFSET_TAG_BITS = 2 };
enum { FLAGS_WITH_NUMBERS = 1 << 0 | 1 << 2 | 1 << 4 };

static const struct {
	const char *class, *name;
} field_names[JAVA_FIELD_COUNT] = {
	[JAVA_THREAD_NAME] = {"java.lang.Thread", "name"},
	[JAVA_THREAD_ADDRESS] = {"java.lang.Thread", "eetop"},
	[JAVA_THREAD_BLOCKER] = {"java.lang.Thread", "parkBlocker"},
	[JAVA_STRING_BYTES] = {"java.lang.String", "value"},
	[JAVA_STRING_CODER] = {"java.lang.String", "coder"},
	[JAVA_LOCK_OWNER] = {"java.util.concurrent.locks.AbstractOwnableSynchronizer",
			     "exclusiveOwnerThread"},
};

void hotspot_objects_init(struct hotspot_objects *objects, const struct hotspot_vm *vm)
{
	const struct hotspot_layout *layout = &vm->layout;
	*objects = (struct hotspot_objects){
		.vm = vm,
		.has_narrow_oops = hotspot_flag(vm, "UseCompressedOops", false),
		.has_narrow_klasses = hotspot_flag(vm, "UseCompressedClassPointers", true),
		.has_compact_headers = hotspot_flag(vm, "UseCompactObjectHeaders", false),
		.has_colored_pointers = layout->constant.colored_pointers.size &&
					hotspot_flag(vm, "UseZGC", false) &&
					hotspot_flag(vm, "ZGenerational", true),
		.oop_base = hotspot_read(vm, 0, layout->global.oop_base),
		.klass_base = hotspot_read(vm, 0, layout->global.klass_base),
		.oop_shift = hotspot_read(vm, 0, layout->global.oop_shift) % 64,
		.klass_shift = hotspot_read(vm, 0, layout->global.klass_shift) % 64,
	};
}

static uint64_t wide_reference(const struct hotspot_objects *objects, uint64_t address)
{
	uint64_t pointer = hotspot_read_word(objects->vm, address);
	return objects->has_colored_pointers ? hotspot_uncolored(pointer) : pointer;
}

uint64_t hotspot_root(const struct hotspot_objects *objects, uint64_t base,
		      struct hotspot_field field)
{
	uint64_t value = hotspot_read(objects->vm, base, field);
	return field.is_handle ? wide_reference(objects, value) : value;
}

uint64_t hotspot_klass_of(const struct hotspot_objects *objects, uint64_t object)
{
	const struct hotspot_vm *vm = objects->vm;
	if (!object || !objects->has_narrow_klasses)
		return object ? hotspot_read_word(vm, object + MARK_BYTES) : 0;
	uint64_t narrow =
		objects->has_compact_headers
			? hotspot_read_word(vm, object) >>
				  vm->layout.constant.klass_shift.offset % 64
			: hotspot_read(vm, object, hotspot_integer(MARK_BYTES, sizeof(uint32_t)));
	return narrow ? objects->klass_base + (narrow << objects->klass_shift) : 0;
}

static bool is_named(const struct hotspot_vm *vm, uint64_t klass, uint64_t index, const char *name)
{
	AUTO_FREE char *found =
		hotspot_pool_symbol(vm, hotspot_read(vm, klass, vm->layout.klass.pool), index);
	return found && strcmp(found, name) == 0;
}

static uint32_t offset_in_array(const struct hotspot_vm *vm, uint64_t klass, struct bytes table,
				const char *name)
{
	uint64_t count = hotspot_read(vm, klass, vm->layout.klass.field_count);
	for (; count > 0 && table.size > 0; count--) {
		if (is_named(vm, klass, BYTES_GET(uint16_t, table, SLOT_NAME * sizeof(uint16_t)),
			     name))
			return BYTES_GET(uint32_t, table, SLOT_OFFSET * sizeof(uint16_t)) >>
			       OFFSET_TAG_BITS;
		table = bytes_from(table, SLOT_COUNT * sizeof(uint16_t));
	}
	return 0;
}

static uint32_t offset_in_stream(const struct hotspot_vm *vm, uint64_t klass, struct bytes stream,
				 const char *name)
{
	enum { NAME, SIGNATURE, OFFSET, ACCESS, FLAGS, NUMBER_COUNT };
	uint32_t count = hotspot_next_number(vm, &stream);
	hotspot_next_number(vm, &stream); /* the fields that the JVM has added, which come last */
	for (; count > 0 && stream.size > 0; count--) {
		uint32_t numbers[NUMBER_COUNT];
		for (size_t i = 0; i < NUMBER_COUNT; i++)
			numbers[i] = hotspot_next_number(vm, &stream);
		if (is_named(vm, klass, numbers[NAME], name))
			return numbers[OFFSET];
		for (int i = __builtin_popcount(numbers[FLAGS] & FLAGS_WITH_NUMBERS); i > 0; i--)
			hotspot_next_number(vm, &stream);
	}
	return 0;
}

static uint32_t find_offset(const struct hotspot_vm *vm, uint64_t klass, const char *name)
{
	bool is_stream = vm->layout.klass.field_stream.size;
	uint64_t array = hotspot_read(
		vm, klass, is_stream ? vm->layout.klass.field_stream : vm->layout.klass.fields);
	uint8_t copy[MOST_FIELD_TABLE_BYTES];
	struct bytes table = {
		copy, memory_read_some(vm->memory, array + sizeof(int32_t), copy, sizeof copy)};
	return (is_stream ? offset_in_stream : offset_in_array)(vm, klass, table, name);
}

static void try_to_declare(struct hotspot_objects *objects, uint64_t klass,
			   enum hotspot_java_field field)
{
	AUTO_FREE char *name = hotspot_class_name(objects->vm, klass);
	if (!name || strcmp(name, field_names[field].class) != 0)
		return;
	objects->fields[field].offset = find_offset(objects->vm, klass, field_names[field].name);
	if (objects->fields[field].offset)
		objects->fields[field].klass = klass;
}

uint64_t hotspot_field_address(struct hotspot_objects *objects, uint64_t object,
			       enum hotspot_java_field field)
{
	uint64_t klass = hotspot_klass_of(objects, object);
	for (int i = 0; klass && i < MOST_SUPERCLASSES; i++) {
		if (!objects->fields[field].klass)
			try_to_declare(objects, klass, field);
		if (klass == objects->fields[field].klass)
			return object + objects->fields[field].offset;
		klass = hotspot_read(objects->vm, klass, objects->vm->layout.klass.super);
	}
	return 0;
}

uint64_t hotspot_referent(struct hotspot_objects *objects, uint64_t object,
			  enum hotspot_java_field field)
{
	uint64_t address = hotspot_field_address(objects, object, field);
	if (!address || !objects->has_narrow_oops)
		return wide_reference(objects, address);
	uint64_t narrow = hotspot_read(objects->vm, address, hotspot_integer(0, sizeof(uint32_t)));
	return narrow ? objects->oop_base + (narrow << objects->oop_shift) : 0;
}

static bool is_byte_array(struct hotspot_objects *objects, uint64_t object)
{
	uint64_t klass = hotspot_klass_of(objects, object);
	if (klass && !objects->byte_array_klass) {
		AUTO_FREE char *name = hotspot_class_name(objects->vm, klass);
		objects->byte_array_klass = name && strcmp(name, "[B") == 0 ? klass : 0;
	}
	return klass && klass == objects->byte_array_klass;
}

char *hotspot_string(struct hotspot_objects *objects, uint64_t string)
{
	const struct hotspot_vm *vm = objects->vm;
	uint64_t array = hotspot_referent(objects, string, JAVA_STRING_BYTES);
	uint64_t coder = hotspot_field_address(objects, string, JAVA_STRING_CODER);
	if (!coder || !is_byte_array(objects, array))
		return NULL;
	uint64_t header = MARK_BYTES + (objects->has_compact_headers  ? 0
					: objects->has_narrow_klasses ? sizeof(uint32_t)
								      : sizeof(uint64_t));
	uint64_t start = header + sizeof(uint32_t);
	if (vm->version < FIRST_VERSION_WITH_PACKED_ARRAYS)
		start = roundup(start, sizeof(uint64_t));
	size_t width = hotspot_read(vm, coder, hotspot_integer(0, 1)) ? sizeof(uint16_t) : 1;
	size_t count = hotspot_read(vm, array, hotspot_integer(header, sizeof(uint32_t))) / width;
	count = MIN(count, MOST_CHARACTERS);

	uint16_t units[MOST_CHARACTERS];
	if (count == 0 || !memory_read(vm->memory, array + start, units, count * width))
		return NULL;
	return utf8_from_units(units, count, width > 1);
}
