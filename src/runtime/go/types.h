/*
 * Reads Go's type descriptors, which reflection and the collector need, so stripping leaves them.
 * They come from the process, where their pointers have been relocated. A type is an address.
 */
#pragma once

#include "base/array.h"
#include "target/memory.h"

enum { GO_LONGEST_FIELD_NAME = 23 };

struct go_field {
	char name[GO_LONGEST_FIELD_NAME + 1]; /* empty if it is longer */
	uint64_t type;
	uint64_t offset;
};

typedef ARRAY(struct go_field) go_field_list;

/* These two return 0 for what is no such type. */
uint64_t go_type_size(const struct memory *memory, uint64_t type);
uint64_t go_type_pointed_to(const struct memory *memory, uint64_t pointer_type);

/* The caller owns the list, which is empty unless the type is a struct. */
go_field_list go_type_fields(const struct memory *memory, uint64_t type);
/* All zeros if there is none. */
struct go_field go_field_named(const go_field_list *fields, const char *name);
