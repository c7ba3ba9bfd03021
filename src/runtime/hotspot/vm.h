/* One JVM's memory, read by its layout. Whatever cannot be read gives 0 or NULL. */
#pragma once

#include "image/bytes.h"
#include "runtime/hotspot/layout.h"

struct hotspot_vm {
	const struct runtime *runtime;
	const struct memory *memory;
	struct hotspot_layout layout;
	unsigned version;
	uint64_t heap; /* the CollectedHeap */
	uint64_t call_stub_return;
	bool describes_all_code; /* and not only calls and safepoints */
};

static inline struct hotspot_field hotspot_integer(uint64_t offset, uint8_t size)
{
	return (struct hotspot_field){.offset = offset, .size = size};
}

uint64_t hotspot_read(const struct hotspot_vm *vm, uint64_t base, struct hotspot_field field);
uint64_t hotspot_read_word(const struct hotspot_vm *vm, uint64_t address);
/* The same field of many objects, with few system calls. */
void hotspot_read_each(const struct hotspot_vm *vm, const uint64_t bases[], size_t count,
		       struct hotspot_field field, uint64_t values[]);
/* From a copy of the object. */
uint64_t hotspot_get(struct bytes object, struct hotspot_field field);

/* The value of -XX:+NAME. */
bool hotspot_flag(const struct hotspot_vm *vm, const char *name, bool if_absent);
/* It rises at the start of each collection. */
uint32_t hotspot_collections(const struct hotspot_vm *vm);

/* These give new strings, converted from the JVM's own variant of UTF-8. */
char *hotspot_pool_symbol(const struct hotspot_vm *vm, uint64_t pool, uint64_t index);
/* Such as "java.util.Map$Entry". */
char *hotspot_class_name(const struct hotspot_vm *vm, uint64_t klass);

/* Takes a number in the UNSIGNED5 encoding from the front of a stream, or 0 from an empty one. */
uint32_t hotspot_next_number(const struct hotspot_vm *vm, struct bytes *stream);
