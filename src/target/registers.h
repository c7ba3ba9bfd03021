/* A thread's general registers under their DWARF numbers, and which of them are known. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
enum {
	REGISTER_ARGUMENT = 5,
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_PC = 16,
	REGISTER_COUNT = 17
};
#elif defined(__aarch64__)
enum {
	REGISTER_ARGUMENT = 0,
	REGISTER_FP = 29,
	REGISTER_LR = 30,
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	REGISTER_COUNT = 33
};
#endif

struct registers {
	uint64_t values[REGISTER_COUNT];
	uint64_t known; /* a bit each; a waiting thread shows only its SP and PC */
};

static inline bool registers_has(const struct registers *registers, unsigned number)
{
	return number < REGISTER_COUNT && registers->known >> number & 1;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= UINT64_C(1) << number;
}
