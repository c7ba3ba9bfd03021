/* Single numbers in a target's memory. What cannot be read is 0. */
#pragma once

#include "target/memory.h"

static inline uint64_t read_word(const struct memory *memory, uint64_t address)
{
	uint64_t word;
	return memory_read(memory, address, &word, sizeof word) ? word : 0;
}

static inline uint32_t read_uint32(const struct memory *memory, uint64_t address)
{
	uint32_t value;
	return memory_read(memory, address, &value, sizeof value) ? value : 0;
}
