/* Decodes x86-64 instructions as far as their length and their effect on the stack and the PC. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum x86_effect {
	X86_NO_EFFECT,
	X86_PUSH,
	X86_PUSH_FP,
	X86_POP,
	X86_POP_FP,
	X86_LEAVE,
	X86_ADD_TO_SP,	/* rsp += operand */
	X86_ALIGN_SP,	/* rsp &= operand */
	X86_CLOBBER_SP, /* by an amount that the code does not tell */
	X86_SP_FROM_FP, /* rsp = rbp + operand */
	X86_FP_FROM_SP, /* rbp = rsp + operand */
	X86_LOAD_FP,	/* rbp = the word at rsp + operand */
	X86_CALL,
	X86_JUMP,
	X86_BRANCH,
	X86_RETURN,
	X86_TRAP,
};

/* Of a call, jump or branch. The operand counts from the next instruction. */
enum x86_target { X86_DIRECT, X86_THROUGH_POINTER, X86_COMPUTED };

struct x86_instruction {
	unsigned length;
	enum x86_effect effect;
	enum x86_target target;
	int64_t operand;
};

enum { X86_MAX_LENGTH = 15 };

/* Returns false for bytes that are no instruction. */
bool x86_decode(const uint8_t *code, size_t size, struct x86_instruction *instruction);
