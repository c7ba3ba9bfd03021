/* A slice of untrusted little-endian bytes. A read outside it gives zeros or an empty slice. */
#pragma once

#include "base/macros.h"
#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
	const uint8_t *data;
	size_t size;
};

static inline struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
	if (offset >= bytes.size)
		return (struct bytes){0};
	return (struct bytes){bytes.data + offset, bytes.size - offset};
}

/* As much of `size` bytes as there is. */
static inline struct bytes bytes_slice(struct bytes bytes, uint64_t offset, uint64_t size)
{
	struct bytes rest = bytes_from(bytes, offset);
	rest.size = MIN(rest.size, size);
	return rest;
}

/* Fills `item`, with zeros if it does not lie wholly inside. */
static inline void bytes_copy(struct bytes bytes, uint64_t offset, void *item, size_t size)
{
	struct bytes rest = bytes_from(bytes, offset);
	if (rest.data && size <= rest.size)
		memcpy(item, rest.data, size);
	else
		memset(item, 0, size);
}

/* uint32_t length = BYTES_GET(uint32_t, bytes, offset); */
#define BYTES_GET(type, bytes, offset)                                                             \
	({                                                                                         \
		type got_;                                                                         \
		bytes_copy(bytes, offset, &got_, sizeof got_);                                     \
		got_;                                                                              \
	})

/* Returns NULL if the string is empty or has no end. */
static inline const char *bytes_string(struct bytes bytes, uint64_t offset)
{
	struct bytes rest = bytes_from(bytes, offset);
	if (!rest.data || rest.data[0] == '\0' || !memchr(rest.data, '\0', rest.size))
		return NULL;
	return (const char *)rest.data;
}

/* Cuts a table of strings after its last terminator, so that every string in it ends. */
static inline struct bytes bytes_whole_strings(struct bytes bytes)
{
	const uint8_t *last = bytes.size > 0 ? memrchr(bytes.data, '\0', bytes.size) : NULL;
	return bytes_slice(bytes, 0, last ? (size_t)(last - bytes.data) + 1 : 0);
}
