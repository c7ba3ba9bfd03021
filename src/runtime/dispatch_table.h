/*
 * Where an interpreter has the functions that only run bytecode or pass a call on. They are
 * looked up by address, because the sampling thread does not symbolize.
 */
#pragma once

#include "runtime/runtime.h"

struct dispatch_range {
	uint64_t start, end; /* the image's own addresses */
	bool is_evaluation_loop;
	bool starts_frames;
};

struct dispatch_table {
	const struct image *image;
	bool (*is_dispatch)(const char *function); /* or NULL */
	ARRAY(struct dispatch_range) ranges;	   /* in address order */
	bool complete; /* false if the image is stripped of local symbols */
	bool loop_calls_itself;
	bool walks_compiled_code;
};

/* It is built once for each file, and belongs to the image. */
const struct dispatch_table *dispatch_table_of(struct image *image, const struct runtime_ops *ops);

bool dispatch_table_has(const struct dispatch_table *table, uint64_t address);
bool dispatch_table_starts_frames(const struct dispatch_table *table, uint64_t address);
bool dispatch_table_has_loop(const struct dispatch_table *table, uint64_t address);
