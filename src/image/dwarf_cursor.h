/* Consumes the fields of a DWARF table from the front. Past the end, everything reads as zero. */
#pragma once

#include "image/bytes.h"

static inline struct bytes take_bytes(struct bytes *rest, uint64_t size)
{
	struct bytes taken = bytes_slice(*rest, 0, size);
	*rest = bytes_from(*rest, size);
	return taken;
}

static inline uint64_t take_number(struct bytes *rest, uint64_t size)
{
	uint64_t number = 0;
	bytes_copy(take_bytes(rest, size), 0, &number, MIN(size, sizeof number));
	return number;
}

static inline uint64_t take_leb128(struct bytes *rest, bool is_signed)
{
	uint64_t number = 0, byte;
	unsigned shift = 0;
	do {
		byte = take_number(rest, 1);
		number |= (byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80 && shift < 64);
	return is_signed && byte & 0x40 && shift < 64 ? number | UINT64_MAX << shift : number;
}

static inline uint64_t take_unsigned(struct bytes *rest)
{
	return take_leb128(rest, false);
}

/* Returns NULL for an empty string, and for one with no end. */
static inline const char *take_string(struct bytes *rest)
{
	const char *text = bytes_string(*rest, 0);
	take_bytes(rest,
		   text || !rest->size || !rest->data[0] ? strlen(text ?: "") + 1 : rest->size);
	return text;
}

/* What follows a unit's length. That also tells whether its offsets have 4 bytes or 8. */
static inline struct bytes take_unit(struct bytes *rest, unsigned *offset_size)
{
	uint64_t length = take_number(rest, sizeof(uint32_t));
	*offset_size = length == UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
	return take_bytes(rest, length == UINT32_MAX ? take_number(rest, *offset_size) : length);
}
