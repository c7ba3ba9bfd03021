/*
 * Objects in V8's heap, which the collector may be moving. Small reads go through lines that are
 * kept for one stack, and can be fetched in a batch. What cannot be read is zero.
 */
#pragma once

#include "base/array.h"
#include "runtime/v8/layout.h"
#include "target/memory.h"

enum {
	V8_NO_OBJECT = -1,
	V8_LINE_BYTES = 256,
	V8_LINE_COUNT = 512,
	V8_KNOWN_MAPS = 256,
	V8_ARRAY_START = 16,
};

struct v8_object {
	uint64_t address; /* where it is now, without the tag; or 0 */
	int type;	  /* or V8_NO_OBJECT */
};

struct v8_line {
	uint64_t address;
	uint64_t reading; /* in which it was wanted */
	uint64_t batch;	  /* that fetches it */
};

/* All zeros at first, except for the first two. */
struct v8_heap {
	const struct v8_layout *layout;
	const struct memory *memory;

	uint64_t reading, next_batch;
	struct v8_line lines[V8_LINE_COUNT];
	uint8_t bytes[V8_LINE_COUNT][V8_LINE_BYTES];
	ARRAY(struct memory_range) wanted;
	struct v8_object maps[V8_KNOWN_MAPS]; /* each with the type of its instances */
};

void v8_heap_deinit(struct v8_heap *heap);
/* Forgets what was read. */
void v8_heap_refresh(struct v8_heap *heap);
/* Adds the first fields of an object to the next batch. The address may have its tag. */
void v8_heap_want(struct v8_heap *heap, uint64_t address);
void v8_heap_fetch(struct v8_heap *heap);

uint64_t v8_word(struct v8_heap *heap, uint64_t address);
uint32_t v8_uint32(struct v8_heap *heap, uint64_t address);
/* What a strong or weak pointer leads to. */
struct v8_object v8_object_at(struct v8_heap *heap, uint64_t pointer);

static inline bool v8_is_pointer(uint64_t word)
{
	return (word & 7) == 1 && word >> 48 == 0 && word >> 16 != 0;
}

/* The value of a small integer, or -1 if the word is not one. */
static inline int v8_small_integer(uint64_t word)
{
	return (uint32_t)word == 0 ? (int32_t)(word >> 32) : -1;
}

static inline uint64_t v8_field_word(struct v8_heap *heap, struct v8_object object, int offset)
{
	return object.address ? v8_word(heap, object.address + offset) : 0;
}

static inline struct v8_object v8_field(struct v8_heap *heap, struct v8_object object, int offset)
{
	return v8_object_at(heap, v8_field_word(heap, object, offset));
}

/* Of an array of any kind, or -1. */
static inline int v8_length(struct v8_heap *heap, struct v8_object array)
{
	return array.address ? v8_small_integer(v8_field_word(heap, array, 8)) : -1;
}

static inline uint64_t v8_element(struct v8_heap *heap, struct v8_object array, int index)
{
	return index >= 0 && index < v8_length(heap, array)
		       ? v8_word(heap, array.address + V8_ARRAY_START + 8 * (uint64_t)index)
		       : 0;
}
