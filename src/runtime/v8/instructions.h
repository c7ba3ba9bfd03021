/* What a machine instruction does to control and to the frame pointer. */
#pragma once

#include "image/image.h"

enum v8_effect { V8_GOES_ON, V8_CALLS, V8_BRANCHES, V8_JUMPS, V8_RETURNS, V8_GOES_ANYWHERE };

struct v8_instruction {
	enum v8_effect effect;
	uint64_t next;	   /* the address after it, or 0 if it is no instruction */
	uint64_t target;   /* of a branch or a jump */
	bool enters_frame; /* it sets the frame pointer */
	bool leaves_frame; /* it restores that of the caller */
};

struct v8_instruction v8_decode_instruction(const struct image *code, uint64_t address);
