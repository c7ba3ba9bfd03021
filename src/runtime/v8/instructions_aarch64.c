#include "runtime/v8/instructions.h"

#include "target/registers.h"
#include "unwind/aarch64_decode.h"

static const enum v8_effect effects[AARCH64_LOAD + 1] = {
	[AARCH64_CALL] = V8_CALLS,	   [AARCH64_JUMP] = V8_JUMPS,
	[AARCH64_BRANCH] = V8_BRANCHES,	   [AARCH64_RETURN] = V8_RETURNS,
	[AARCH64_TRAP] = V8_GOES_ANYWHERE,
};

struct v8_instruction v8_decode_instruction(const struct image *code, uint64_t address)
{
	struct aarch64_instruction decoded = aarch64_decode(code, address);
	bool is_computed = decoded.effect == AARCH64_JUMP && decoded.target != AARCH64_DIRECT;
	return (struct v8_instruction){
		.effect = is_computed ? V8_GOES_ANYWHERE : effects[decoded.effect],
		.next = address + AARCH64_INSTRUCTION,
		.target = decoded.destination,
		.enters_frame = decoded.effect == AARCH64_FP_FROM_SP,
		.leaves_frame =
			decoded.effect == AARCH64_LOAD && decoded.registers[0] == REGISTER_FP,
	};
}
