#include "runtime/v8/instructions.h"

#include "unwind/x86_decode.h"

static enum v8_effect effect_of(const struct x86_instruction *decoded)
{
	switch (decoded->effect) {
	case X86_CALL:
		return V8_CALLS;
	case X86_BRANCH:
		return V8_BRANCHES;
	case X86_JUMP:
		return decoded->target == X86_DIRECT ? V8_JUMPS : V8_GOES_ANYWHERE;
	case X86_RETURN:
		return V8_RETURNS;
	default:
		return decoded->effect == X86_TRAP ? V8_GOES_ANYWHERE : V8_GOES_ON;
	}
}

struct v8_instruction v8_decode_instruction(const struct image *code, uint64_t address)
{
	size_t size;
	const uint8_t *bytes = image_bytes_at(code, address, &size);
	struct x86_instruction decoded;
	if (!bytes || !x86_decode(bytes, size, &decoded))
		return (struct v8_instruction){.effect = V8_GOES_ANYWHERE};
	return (struct v8_instruction){
		.effect = effect_of(&decoded),
		.next = address + decoded.length,
		.target = address + decoded.length + decoded.operand,
		.enters_frame = decoded.effect == X86_FP_FROM_SP,
		.leaves_frame = decoded.effect == X86_POP_FP || decoded.effect == X86_LEAVE,
	};
}
