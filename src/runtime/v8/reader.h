/*
 * One process's heap, and the records that have been made of its scripts, functions and code. A
 * record is found by its object's address, and checked against that object at each use.
 */
#pragma once

#include "base/map.h"
#include "image/bytes.h"
#include "runtime/v8/heap.h"
#include "runtime/v8/library.h"

struct v8_reader {
	const struct v8_library *library;
	const struct v8_layout *layout;
	struct v8_heap heap;

	struct map scripts;
	struct map functions;
	struct map functions_by_bytecode;
	struct map places; /* by function and bytecode offset */
	struct map codes;
	struct map sites;

	ARRAY(void *) records; /* they point at each other, so all are freed together */
	size_t record_bytes;
	ARRAY(uint8_t) buffers[2];
};

/* `reader` comes in as zeros. */
void v8_reader_init(struct v8_reader *reader, const struct v8_library *library,
		    const struct memory *memory);
void v8_reader_deinit(struct v8_reader *reader);
/* Before each stack. It may free all records. */
void v8_reader_refresh(struct v8_reader *reader);

/* Zeros, which live as long as the records do. */
void *v8_reader_allocate(struct v8_reader *reader, size_t size);
const char *v8_reader_keep(struct v8_reader *reader, const char *text);

/* The contents of a byte array, or nothing. They are valid until the next call. */
struct bytes v8_read_table(struct v8_reader *reader, struct v8_object array);
/* These two share another buffer. The first gives as much as can be read. */
struct bytes v8_read_memory(struct v8_reader *reader, uint64_t address, size_t size);
struct bytes v8_read_bytecode(struct v8_reader *reader, struct v8_object bytecode);
