/*
 * A table of integers, packed small for the page. Each column becomes a string of differences
 * from row to row, in the digits of the "encoded polyline" format; page/unpack.js reads them.
 */
#pragma once

#include "base/array.h"

#include <jansson.h>
#include <stdint.h>

enum { MAX_COLUMNS = 8 };

struct column {
	ARRAY(char) digits;
	int64_t previous;
};

/* struct columns points = {.names = {"x", "y"}}; */
struct columns {
	const char *names[MAX_COLUMNS + 1];
	struct column columns[MAX_COLUMNS];
};

/* Takes a value for each name. */
#define columns_add(table, ...) columns_add_row(table, (const int64_t[MAX_COLUMNS]){__VA_ARGS__})
void columns_add_row(struct columns *table, const int64_t values[MAX_COLUMNS]);

/* Returns an object with a string for each name, and releases the table. */
json_t *columns_finish(struct columns *table);
