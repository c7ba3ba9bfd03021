/* The state of a walk in progress. */
#pragma once

#include "unwind/region.h"
#include "unwind/stack_reader.h"

struct address_space;
struct mapping_source;

/* One frame of the walk, and how it was found. */
struct walk_cursor {
	struct registers registers;
	const struct region *region; /* NULL outside every region; never for a return address */
	const struct rule *rule;
	bool pc_is_return_address;
	bool sp_is_estimate;
	bool found_by_libunwind;
	bool found_by_guess;
	bool found_by_runtime; /* its callee is managed code */
	bool follows_gap;
	bool is_above_scheduler; /* Go's, which has let go of the goroutine that called it */
	uint32_t stack_switches;
	uint64_t stack_start; /* the first SP that the walk saw on this stack */
};

/* What the steps of one walk share. */
struct walker {
	struct address_space *space;
	const struct mapping_source *source; /* the space's */
	const struct walk_input *input;
	uint64_t missing_address; /* the latest word of stack that could not be read */
	uint64_t unmapped_pc;	  /* the first PC outside every region, or 0 */
	struct image *jit_image;  /* NULL until it is needed */
	bool is_trial; /* the step only tries a guess, and its frame may not be the walk's */
	struct stack_reader stack;
};

enum step {
	STEP_DONE,
	STEP_AT_ROOT,
	STEP_NEEDS_STACK,
	STEP_NEEDS_REGISTERS,
	STEP_LOST,
	STEP_DECLINED, /* only from a runtime, for code that is not its own */
};

static inline uint64_t cursor_sp(const struct walk_cursor *cursor)
{
	return cursor->registers.values[REGISTER_SP];
}

/* The PC as an address in its image. */
static inline uint64_t cursor_pc(const struct walk_cursor *cursor)
{
	return cursor->registers.values[REGISTER_PC] - (cursor->region ? cursor->region->bias : 0);
}
