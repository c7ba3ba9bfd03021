#include "runtime/v8/edges.h"

#include "base/cleanup.h"
#include "runtime/v8/instructions.h"

enum { EDGE_BYTES = 128 };

static void release_code(struct image **code)
{
	image_release(*code);
}

static struct image *read_code(const struct memory *memory, uint64_t address)
{
	uint8_t bytes[EDGE_BYTES] = {0};
	memory_read_some(memory, address, bytes, sizeof bytes);
	return image_from_code(bytes, sizeof bytes, 0);
}

/* A prologue may leave through a jump before it goes on, so this follows none. */
static bool is_in_prologue(const struct memory *memory, uint64_t start, uint64_t offset)
{
	AUTO(release_code) struct image *code = read_code(memory, start);
	for (uint64_t at = 0; at < EDGE_BYTES;) {
		struct v8_instruction instruction = v8_decode_instruction(code, at);
		if (instruction.enters_frame)
			return offset <= at;
		if (instruction.next <= at || instruction.effect == V8_CALLS)
			break;
		at = instruction.next;
	}
	return false;
}

static bool is_in_epilogue(const struct memory *memory, uint64_t address)
{
	AUTO(release_code) struct image *code = read_code(memory, address);
	for (uint64_t at = 0; at < EDGE_BYTES;) {
		struct v8_instruction instruction = v8_decode_instruction(code, at);
		if (instruction.leaves_frame ||
		    (instruction.effect != V8_GOES_ON && instruction.effect != V8_BRANCHES))
			return instruction.effect == V8_RETURNS;
		at = instruction.next;
	}
	return false;
}

bool v8_is_at_edge(const struct memory *memory, uint64_t start, uint64_t address)
{
	return (address - start < EDGE_BYTES && is_in_prologue(memory, start, address - start)) ||
	       is_in_epilogue(memory, address);
}
