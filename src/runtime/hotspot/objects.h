/* Objects in the Java heap. A collector may move one at any time, so all of this can fail. */
#pragma once

#include "runtime/hotspot/vm.h"

enum hotspot_java_field {
	JAVA_THREAD_NAME,
	JAVA_THREAD_ADDRESS, /* of its JavaThread */
	JAVA_THREAD_BLOCKER,
	JAVA_STRING_BYTES,
	JAVA_STRING_CODER,
	JAVA_LOCK_OWNER,
	JAVA_FIELD_COUNT,
};

struct hotspot_objects {
	const struct hotspot_vm *vm;
	bool has_narrow_oops, has_narrow_klasses, has_compact_headers, has_colored_pointers;
	uint64_t oop_base, klass_base;
	unsigned oop_shift, klass_shift;
	uint64_t byte_array_klass; /* 0 until it is needed */
	struct {
		uint64_t klass; /* which declares it and is never unloaded; 0 until it is needed */
		uint32_t offset;
	} fields[JAVA_FIELD_COUNT];
};

void hotspot_objects_init(struct hotspot_objects *objects, const struct hotspot_vm *vm);

/* The object that a member of a C++ structure refers to. */
uint64_t hotspot_root(const struct hotspot_objects *objects, uint64_t base,
		      struct hotspot_field field);
uint64_t hotspot_klass_of(const struct hotspot_objects *objects, uint64_t object);

/* The address of the field, or 0 if the object's class has no such thing. */
uint64_t hotspot_field_address(struct hotspot_objects *objects, uint64_t object,
			       enum hotspot_java_field field);
/* The object that the field refers to, or 0. */
uint64_t hotspot_referent(struct hotspot_objects *objects, uint64_t object,
			  enum hotspot_java_field field);
/* A new string with the start of a java.lang.String, or NULL. */
char *hotspot_string(struct hotspot_objects *objects, uint64_t string);
