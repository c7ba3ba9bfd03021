/*
 * The interpreter's own functions that do nothing but run bytecode or pass a call on. They are
 * known by address, because the sampling thread has no names.
 */
#pragma once

#include "base/array.h"
#include "image/image.h"

struct dispatch_range {
	uint64_t start, end; /* the image's own addresses */
};

struct dispatch_table {
	ARRAY(struct dispatch_range) ranges; /* in address order */
	bool complete;			     /* false if the image is stripped of local symbols */
};

void dispatch_table_init(struct dispatch_table *table, struct image *image);
void dispatch_table_deinit(struct dispatch_table *table);

bool dispatch_table_has(const struct dispatch_table *table, uint64_t address);
bool is_dispatch_function(const char *name);
