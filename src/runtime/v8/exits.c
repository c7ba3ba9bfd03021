#include "runtime/v8/exits.h"

#include "runtime/v8/instructions.h"

enum { EXIT_BYTES = 4, MOST_INSTRUCTIONS = 256 };

static size_t width_of(size_t value)
{
	return value >> 16 ? 3 : value >> 8 ? 2 : 1;
}

static uint32_t number_at(struct bytes table, size_t at, size_t width)
{
	return BYTES_GET(uint32_t, table, at) & ((1U << 8 * width) - 1);
}

/*
 * Each compiler and version has its own table. But in all of them an entry starts with the return
 * offset, the exit's number plus one and its offset plus one, in as few bytes as the largest needs.
 */
struct v8_safepoint v8_safepoint_at(const struct v8_exits *exits, uint32_t offset)
{
	struct bytes table = exits->safepoints;
	size_t most_lead = width_of((exits->code.size - exits->start) / EXIT_BYTES);
	for (size_t width = width_of(offset); width <= width_of(exits->code.size); width++) {
		for (size_t lead = 1; lead <= most_lead; lead++) {
			for (size_t at = 0; at < table.size; at++) {
				uint32_t returns = number_at(table, at, width);
				uint32_t number = number_at(table, at + width, lead) - 1;
				uint32_t exit = number_at(table, at + width + lead, width) - 1;
				if ((returns == offset || exit == offset) &&
				    returns <= exits->start && (int)number >= 0 &&
				    exit == exits->start + number * EXIT_BYTES)
					return (struct v8_safepoint){returns, (int)number};
			}
		}
	}
	return (struct v8_safepoint){offset, V8_NO_EXIT};
}

/* Takes no branch, which is the likeliest way. If that is a loop, it sets `farthest_branch`. */
static int follow(const struct v8_exits *exits, const struct image *code, uint64_t at,
		  uint64_t *farthest_branch)
{
	uint64_t farthest = 0;
	for (int count = 0; count < MOST_INSTRUCTIONS; count++) {
		struct v8_instruction instruction = v8_decode_instruction(code, at);
		bool has_target =
			instruction.effect == V8_BRANCHES || instruction.effect == V8_JUMPS;
		if (instruction.effect == V8_RETURNS || instruction.effect == V8_GOES_ANYWHERE)
			return instruction.effect == V8_RETURNS ? V8_EXIT_BY_RETURN : V8_NO_EXIT;
		if (has_target && instruction.target >= exits->start)
			return instruction.target < exits->code.size
				       ? (int)(instruction.target - exits->start) / EXIT_BYTES
				       : V8_NO_EXIT;
		int exit = instruction.effect == V8_CALLS
				   ? v8_safepoint_at(exits, (uint32_t)instruction.next).exit
				   : V8_NO_EXIT;
		if (exit != V8_NO_EXIT)
			return exit;
		if (instruction.effect == V8_BRANCHES)
			farthest = MAX(farthest, instruction.target);
		at = instruction.effect == V8_JUMPS ? instruction.target : instruction.next;
	}
	*farthest_branch = farthest;
	return V8_NO_EXIT;
}

/* A loop that checks nothing still looks for interrupts, with a call that lies out of the way. */
int v8_next_exit(const struct v8_exits *exits, uint32_t offset)
{
	struct image *code = image_from_code(exits->code.data, exits->code.size, 0);
	uint64_t aside = 0;
	int exit = follow(exits, code, offset, &aside);
	if (aside)
		exit = follow(exits, code, aside, &aside);
	image_release(code);
	return exit;
}
