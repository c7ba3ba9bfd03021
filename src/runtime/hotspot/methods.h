/* The names and lines of methods, cached by the address of their Method. */
#pragma once

#include "base/map.h"
#include "runtime/hotspot/objects.h"

/* Where the code of a line begins. */
struct hotspot_line {
	struct hotspot_method *method;
	uint32_t bytecode_index;
	int number; /* 0 if it is not known */
	uint64_t memo;
};

struct hotspot_extent {
	uint64_t address;
	size_t size;
};

struct hotspot_method {
	char *name;
	char *path;
	bool is_native;
	bool has_lines;
	bool is_hidden; /* the JVM's plumbing, which its own backtraces leave out */
	uint64_t klass;
	uint64_t bytecode;
	uint32_t bytecode_size;
	struct hotspot_line no_line;
	ARRAY(struct hotspot_line) lines; /* in no order */

	/* Its class can be unloaded and its address reused. It is the same while these are. */
	ARRAY(struct hotspot_extent) sources;
	uint64_t digest;
	int64_t read_nsec, checked_nsec;
	int64_t ran_nsec; /* the time of the sample for which it was checked */
};

/* All zeros but `vm` and `objects` at first. */
struct hotspot_methods {
	const struct hotspot_vm *vm;
	const struct hotspot_objects *objects;
	struct map by_address;
	ARRAY(struct hotspot_method *) all; /* with replaced ones, to which others may point */
	size_t bytes;
	int64_t sampled_nsec;
	uint32_t collections;
	int64_t counted_nsec;	/* when that was last read */
	int64_t collected_nsec; /* and first read */
	bool may_unload;	/* a class has been replaced, or one that can be has run */
};

/* Leaves the cache empty and ready for use. */
void hotspot_methods_clear(struct hotspot_methods *methods);

/* The one that is there now, or NULL. It lasts until the cache is cleared. */
struct hotspot_method *hotspot_methods_find(struct hotspot_methods *methods, uint64_t address);

/* Whether what was first read at that time may have come since the sample, in another's place. */
bool hotspot_methods_may_be_newer(struct hotspot_methods *methods, int64_t read_nsec);

/* Gives `no_line` for an index outside the method. */
struct hotspot_line *hotspot_method_line(struct hotspot_method *method, uint64_t bytecode_index);
