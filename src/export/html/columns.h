/*
 * A table of integers, packed small for the page. Each column becomes a string of differences
 * from row to row, in the digits of the "encoded polyline" format; page/unpack.js reads them.
 */
#pragma once

#include "base/array.h"

#include <jansson.h>
#include <stdint.h>

enum { MAX_COLUMNS = 8 };

struct packed_column {
	ARRAY(char) digits;
	int64_t previous;
};

/* struct packed_table points = {.names = {"x", "y"}}; */
struct packed_table {
	const char *names[MAX_COLUMNS + 1];
	struct packed_column columns[MAX_COLUMNS];
};

/* Takes a value for each name. */
#define packed_table_add(table, ...)                                                               \
	packed_table_add_row(table, (const int64_t[MAX_COLUMNS]){__VA_ARGS__})
void packed_table_add_row(struct packed_table *table, const int64_t values[MAX_COLUMNS]);

/* Returns an object with a string for each name, and releases the table. */
json_t *packed_table_finish(struct packed_table *table);
