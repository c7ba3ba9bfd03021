/* Reads a target's plain Python objects. Any of them may be garbage, or gone. */
#pragma once

#include "runtime/python/layout.h"
#include "target/memory.h"

#include <string.h>

/* A target's memory, with the layout of its version. */
struct python_memory {
	const struct memory *memory;
	const struct python_layout *layout; /* with no PUBLISHED offset left */
};

/* The largest offset within a thread state, a frame or a code object; see detect.c. */
enum { PYTHON_HEADER_LIMIT = 512 };

/* Fields of a structure that has been copied. */
static inline uint64_t word_at(const uint8_t *bytes, int32_t offset)
{
	uint64_t word;
	memcpy(&word, bytes + offset, sizeof word);
	return word;
}

static inline int32_t int_at(const uint8_t *bytes, int32_t offset)
{
	int32_t number;
	memcpy(&number, bytes + offset, sizeof number);
	return number;
}

/* Both give 0 for what cannot be read, and for a field of a null pointer. */
uint64_t python_read_word(struct python_memory target, uint64_t base, int64_t offset);
int32_t python_read_int(struct python_memory target, uint64_t base, int64_t offset);

/* False for an object that has been freed, unless something else has been written there. */
bool python_is_referenced(struct python_memory target, uint64_t object);
uint64_t python_type_of(struct python_memory target, uint64_t object);
/* True if the type's name, of at most 31 characters, is `name`. */
bool python_type_is(struct python_memory target, uint64_t type, const char *name);

/* A word of an object, counted from the end of PyObject. */
uint64_t python_read_field(struct python_memory target, uint64_t object, int64_t offset);
uint64_t python_tuple_item(struct python_memory target, uint64_t tuple, uint64_t index);
/* The object in one of a frame's variables, or 0 if it is unbound. */
uint64_t python_frame_variable(struct python_memory target, uint64_t frame, uint64_t index);

/* Where the contents of a str or bytes object lie. A terminator follows them. */
struct python_contents {
	uint64_t address;
	uint64_t length; /* in units */
	unsigned unit;	 /* 1, 2 or 4 bytes */
};

bool python_locate_string(struct python_memory target, uint64_t object,
			  struct python_contents *contents);
bool python_locate_bytes(struct python_memory target, uint64_t object,
			 struct python_contents *contents);

/*
 * A located str as new UTF-8, or NULL. One over 65,536 characters is cut and ends in an ellipsis.
 */
char *python_read_text(struct python_memory target, struct python_contents contents);
/* Locates and reads a str, whose type it does not check. */
char *python_read_string(struct python_memory target, uint64_t object);
