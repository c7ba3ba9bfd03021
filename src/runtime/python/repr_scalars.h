/* Writes a target's numbers and strings as repr() does, into a line of bounded length. */
#pragma once

#include "base/macros.h"
#include "base/utf8.h"
#include "runtime/python/objects.h"

enum { REPR_CHARACTERS = 200 };

#define REPR_ELLIPSIS "\u2026"

/* All zeros is empty. */
struct repr_line {
	char text[(REPR_CHARACTERS + 2) * UTF8_MAX_BYTES];
	size_t size, characters;
	bool is_cut; /* it ends in an ellipsis, and takes no more */
};

void repr_put(struct repr_line *line, const char *text);
void repr_printf(struct repr_line *line, const char *format, ...) PRINTF_LIKE(2);

/* Each returns false, having written nothing, if the object cannot be what its type says. */
bool repr_bool(struct repr_line *line, struct python_memory target, uint64_t object);
bool repr_int(struct repr_line *line, struct python_memory target, uint64_t object);
bool repr_float(struct repr_line *line, struct python_memory target, uint64_t object);
bool repr_complex(struct repr_line *line, struct python_memory target, uint64_t object);
bool repr_str(struct repr_line *line, struct python_memory target, uint64_t object);
bool repr_bytes(struct repr_line *line, struct python_memory target, uint64_t object);
bool repr_bytearray(struct repr_line *line, struct python_memory target, uint64_t object);
/* A str without its quotes. */
bool repr_name(struct repr_line *line, struct python_memory target, uint64_t object);
