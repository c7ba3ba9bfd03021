/* Decodes the A64 instructions that move control, the stack pointer or a frame record. */
#pragma once

#include "image/image.h"

enum { AARCH64_INSTRUCTION = 4, AARCH64_NO_REGISTER = 0xff };

enum aarch64_effect {
	AARCH64_OTHER,
	AARCH64_CALL,
	AARCH64_JUMP,
	AARCH64_BRANCH, /* a conditional jump */
	AARCH64_RETURN,
	AARCH64_TRAP,
	AARCH64_ADD_TO_SP,
	AARCH64_COMPUTE_SP, /* to a value that the code does not show */
	AARCH64_FP_FROM_SP,
	AARCH64_SP_FROM_FP,
	AARCH64_STORE, /* relative to the SP, as is the next */
	AARCH64_LOAD,
};

enum aarch64_target { AARCH64_DIRECT, AARCH64_THROUGH_POINTER, AARCH64_COMPUTED };

struct aarch64_instruction {
	enum aarch64_effect effect;
	enum aarch64_target target;
	uint64_t destination; /* of a direct transfer of control, or the address of its pointer */
	int64_t offset;	   /* the amount added, or the place of a load or store from the old SP */
	int64_t writeback; /* what a load or store adds to the SP */
	uint8_t registers[2]; /* the 64-bit ones loaded or stored, or the one jumped through */
};

/* Returns 0, which is a trap, outside the image. */
uint32_t aarch64_word_at(const struct image *image, uint64_t address);
struct aarch64_instruction aarch64_decode(const struct image *image, uint64_t address);
