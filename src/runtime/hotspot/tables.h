/* The tables in which libjvm describes its own C++ types, for debuggers. */
#pragma once

#include "base/table.h"
#include "runtime/runtime.h"

/* A member of a class, or a static one, whose offset then counts from 0. */
struct hotspot_field {
	uint64_t offset;
	uint8_t size; /* at most 8; 0 if this version has no such field */
	bool is_handle;
};

/* A constant, or the size of a type, is a field whose offset is that number. */
struct hotspot_tables {
	struct table by_name; /* "Type::member", "sizeof Type", or a constant's name */
};

/* Where a libjvm keeps the variables that describe its tables. One block from malloc, or NULL. */
struct hotspot_exports *hotspot_exports_find(struct image *image);

/* Returns false if the library has yet to fill them in. They need a deinit in either case. */
bool hotspot_tables_read(struct hotspot_tables *tables, const struct runtime *runtime,
			 const struct hotspot_exports *exports);
void hotspot_tables_deinit(struct hotspot_tables *tables);

/* The first there is of some names with '|' between them. */
struct hotspot_field hotspot_tables_find(const struct hotspot_tables *tables, const char *names);

/* A string literal of libjvm, or "". It lasts as long as the runtime. */
const char *hotspot_literal(const struct runtime *runtime, uint64_t address);
