#include "runtime/php/arch.h"

enum { INSTRUCTION = sizeof(uint32_t), PAGE_BITS = 12, REGISTER_MASK = 31 };

static uint64_t page_of_adrp(uint32_t adrp, uint64_t pc)
{
	int32_t pages = (int32_t)(adrp << 8) >> 13;
	return ((pc >> PAGE_BITS) + (uint64_t)pages * 4 + (adrp >> 29 & 3)) << PAGE_BITS;
}

uint64_t php_find_loaded_byte(struct bytes code, uint64_t address)
{
	uint64_t values[REGISTER_MASK + 1] = {0};
	for (size_t i = 0; i + INSTRUCTION <= code.size; i += INSTRUCTION) {
		uint32_t instruction = BYTES_GET(uint32_t, code, i);
		uint64_t base = values[instruction >> 5 & REGISTER_MASK];
		uint64_t sum = base ? base + (instruction >> 10 & 0xfff) : 0;
		if ((instruction & 0x9f000000) == 0x90000000) /* adrp */
			values[instruction & REGISTER_MASK] =
				page_of_adrp(instruction, address + i);
		else if ((instruction & 0xffc00000) == 0x91000000) /* add */
			values[instruction & REGISTER_MASK] = sum;
		else if ((instruction & 0xffc00000) == 0x39400000) /* ldrb */
			return sum;
	}
	return 0;
}
