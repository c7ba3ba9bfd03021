/*
 * Reads .gopclntab, the function table of Go 1.18 and later. Go's runtime needs it, so stripping
 * leaves it.
 */
#pragma once

#include "image/elf_view.h"
#include "image/locations.h"

/* It points into the file and owns nothing. All zeros is a table with no functions. */
struct go_table {
	const struct go_layout *layout;
	uint64_t text; /* what the functions' entries are relative to */
	uint64_t function_count;
	uint8_t instruction_size;
	struct bytes functions;
	struct bytes function_names;
	struct bytes unit_files;
	struct bytes file_names;
	struct bytes values;
	struct bytes function_data;
	bool lacks_inline_trees;
};

struct go_function {
	uint64_t entry;
	uint64_t end;
	uint8_t id;    /* the runtime's FuncID, whose values differ between versions */
	uint8_t flags; /* its FuncFlag */
	struct bytes record;
};

enum { GO_FLAG_TOP_FRAME = 1, GO_FLAG_WRITES_SP = 2 };

struct go_inlined_call {
	const char *name;
	uint8_t id;
	uint64_t address; /* of an instruction that has the position of the call */
};

/* Fails for a file that is not Go's. The table may outlive the view, but not its Elf. */
bool go_table_init(struct go_table *table, const struct elf_view *file);

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);
/* A linear search, which is short for the runtime's own functions, as they come early. */
bool go_table_find_named(const struct go_table *table, const char *name,
			 struct go_function *function);
/* NULL in a damaged table. */
const char *go_table_name(const struct go_table *table, const struct go_function *function);
/* Some Go versions add ".abi0" to the names of assembly functions. `name` may be NULL. */
bool go_name_is(const char *name, const char *wanted);

/* The innermost call that is inlined at an address. Fails in the function's own code. */
bool go_table_inlined_at(const struct go_table *table, const struct go_function *function,
			 uint64_t address, struct go_inlined_call *call);
bool go_table_has_inlined_calls(const struct go_table *table, const struct go_function *function);
/* How far the stack pointer at an address is below that at the function's entry, or -1. */
int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
			    uint64_t address);

/* Adds the locations of an address, if it is in Go code. */
bool go_table_describe(const struct go_table *table, uint64_t address, struct locations *locations);
