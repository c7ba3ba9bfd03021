/*
 * The line table of one unit, in DWARF 2 to 5. libdw sorts all rows together, and so mixes those of
 * code that the linker discarded with the live code that they overlap. This keeps sequences apart.
 */
#pragma once

#include "image/dwarf_file.h"
#include "image/spans.h"

/* All zeros is unknown. */
struct line_position {
	uint32_t file;
	uint32_t line;
	uint32_t column;
};

struct line_row {
	uint32_t offset; /* from the start of its sequence */
	struct line_position position;
};

struct line_file {
	const char *folder; /* NULL for the unit's own */
	const char *name;   /* NULL when unknown */
};

/* Its strings lie in the file. All zeros is empty. */
struct line_table {
	ARRAY(struct line_file) files;
	ARRAY(struct line_row) rows;
	struct spans sequences; /* a value is the first row, times 2^32, plus the count of rows */
};

/* Leaves out sequences that start below `code_start`. Fails if the header is damaged. */
bool line_table_init(struct line_table *table, struct dwarf_file *file, uint64_t offset,
		     uint64_t code_start);
void line_table_deinit(struct line_table *table);

struct line_position line_table_find(const struct line_table *table, uint64_t address);
/* A new string, or NULL. `unit_folder` is where the compiler ran, or NULL. */
char *line_table_path(const struct line_table *table, uint64_t file, const char *unit_folder);
