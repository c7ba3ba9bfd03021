#include "runtime/v8/positions.h"

uint64_t v8_next_unsigned(struct bytes table, size_t *at)
{
	uint64_t value = 0;
	for (unsigned shift = 0; *at < table.size && shift < 64; shift += 7) {
		uint8_t byte = table.data[(*at)++];
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

/* Both numbers are stored plus one. The lowest bit marks a position in V8's own sources. */
struct v8_position v8_position_unpack(uint64_t packed)
{
	enum { OFFSET_BITS = 30, INLINING_BITS = 16 };
	int offset = (int)(packed >> 1 & ((1U << OFFSET_BITS) - 1)) - 1;
	int inlining = (int)(packed >> (1 + OFFSET_BITS) & ((1U << INLINING_BITS) - 1)) - 1;
	return (struct v8_position){packed & 1 ? V8_NOWHERE : offset, inlining};
}

/* An entry is the change in the offset, above one or two flags, and that in the position. */
struct v8_position v8_position_at(const struct v8_layout *layout, struct bytes table, int offset)
{
	uint64_t packed = 0, next_offset = 0; /* they count from a function's entry, which is -1 */
	for (size_t at = 0; at < table.size;) {
		bool is_first = at == 0;
		next_offset += v8_next_unsigned(table, &at) >> (1 + layout->has_breakable_bit);
		if (next_offset > (uint64_t)offset + 1 && !is_first)
			break;
		uint64_t zigzag = v8_next_unsigned(table, &at);
		packed += zigzag >> 1 ^ -(zigzag & 1);
	}
	return v8_position_unpack(packed);
}

/* The first four bytecodes are prefixes, which double or quadruple the next one's operands. */
static size_t bytecode_size(const struct v8_library *library, struct bytes bytecode, size_t at)
{
	enum { PREFIXES = 4 };
	uint8_t first = BYTES_GET(uint8_t, bytecode, at);
	if (first >= PREFIXES)
		return library->bytecode_sizes[0][first];
	size_t size = library->bytecode_sizes[1 + first % 2][BYTES_GET(uint8_t, bytecode, at + 1)];
	return size ? 1 + size : 0;
}

/* The table has the size of the prologue's machine code, and then that of each bytecode's. */
int v8_baseline_bytecode_offset(const struct v8_library *library, struct bytes table,
				struct bytes bytecode, uint64_t offset)
{
	size_t at = 0, current = 0;
	uint64_t end = v8_next_unsigned(table, &at);
	while (at < table.size && current < bytecode.size) {
		end += v8_next_unsigned(table, &at);
		if (offset < end || at == table.size)
			return (int)current;
		size_t size = bytecode_size(library, bytecode, current);
		if (size == 0)
			break;
		current += size;
	}
	return V8_NOWHERE;
}
