#include "image/stub.h"

enum { INSTRUCTION_SIZE = 4, LONGEST_STUB = 24, PAGE_BITS = 12 };

static const uint32_t ADRP_X16 = 0x90000010, ADRP_MASK = 0x9f00001f;
static const uint32_t LDR_X17_X16 = 0xf9400211, LDR_MASK = 0xffc003ff;
static const uint32_t BRANCH = 0x14000000, BRANCH_MASK = 0xfc000000;
static const uint32_t BTI_C = 0xd503245f;

static uint64_t field(uint32_t instruction, int lowest_bit, int width)
{
	return instruction >> lowest_bit & ((1u << width) - 1);
}

static uint64_t sign_extend(uint64_t value, int width)
{
	uint64_t sign = UINT64_C(1) << (width - 1);
	return (value ^ sign) - sign;
}

/* A stub is: [bti c;] adrp x16, page; ldr x17, [x16, offset]; add x16, ...; br x17. */
uint64_t stub_slot(const struct elf_section *plt, uint64_t address)
{
	uint64_t at = (address - plt->header.sh_addr) / INSTRUCTION_SIZE * INSTRUCTION_SIZE;
	if (BYTES_GET(uint32_t, plt->bytes, at) == BTI_C)
		at += INSTRUCTION_SIZE;
	for (int back = 0; back < LONGEST_STUB; back += INSTRUCTION_SIZE, at -= INSTRUCTION_SIZE) {
		uint32_t adrp = BYTES_GET(uint32_t, plt->bytes, at);
		uint32_t ldr = BYTES_GET(uint32_t, plt->bytes, at + INSTRUCTION_SIZE);
		if ((adrp & ADRP_MASK) != ADRP_X16 || (ldr & LDR_MASK) != LDR_X17_X16)
			continue;
		uint64_t page = ((plt->header.sh_addr + at) >> PAGE_BITS) +
				sign_extend(field(adrp, 5, 19) << 2 | field(adrp, 29, 2), 21);
		return (page << PAGE_BITS) + field(ldr, 10, 12) * sizeof(uint64_t);
	}
	return 0;
}

uint64_t stub_destination(struct bytes code, uint64_t address)
{
	size_t at = BYTES_GET(uint32_t, code, 0) == BTI_C ? INSTRUCTION_SIZE : 0;
	uint32_t instruction = BYTES_GET(uint32_t, code, at);
	if ((instruction & BRANCH_MASK) != BRANCH)
		return 0;
	return address + at + sign_extend(field(instruction, 0, 26), 26) * INSTRUCTION_SIZE;
}
