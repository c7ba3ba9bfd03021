#include "image/stub.h"

enum {
	SHORT_STUB = 8,
	LONG_STUB = 16,
	JUMP_INDIRECT = 0x25ff, /* jmp *offset(%rip) */
	JUMP_INDIRECT_SIZE = 6,
	JUMP_NEAR = 0xe9,
	JUMP_NEAR_SIZE = 5,
	JUMP_SHORT = 0xeb,
	JUMP_SHORT_SIZE = 2,
};

static const uint32_t ENDBR64 = 0xfa1e0ff3;

/* What precedes the jump varies with the linker and its options. */
static uint64_t slot_of_entry(const struct elf_section *plt, uint64_t address, size_t entry_size)
{
	uint64_t start = (address - plt->header.sh_addr) / entry_size * entry_size;
	for (uint64_t at = start; at + JUMP_INDIRECT_SIZE <= start + entry_size; at++)
		if (BYTES_GET(uint16_t, plt->bytes, at) == JUMP_INDIRECT)
			return plt->header.sh_addr + at + JUMP_INDIRECT_SIZE +
			       BYTES_GET(int32_t, plt->bytes, at + sizeof(uint16_t));
	return 0;
}

uint64_t stub_slot(const struct elf_section *plt, uint64_t address)
{
	uint64_t slot = slot_of_entry(plt, address, SHORT_STUB);
	return slot ? slot : slot_of_entry(plt, address, LONG_STUB);
}

uint64_t stub_destination(struct bytes code, uint64_t address)
{
	size_t at = BYTES_GET(uint32_t, code, 0) == ENDBR64 ? sizeof ENDBR64 : 0;
	switch (BYTES_GET(uint8_t, code, at)) {
	case JUMP_NEAR:
		return address + at + JUMP_NEAR_SIZE + BYTES_GET(int32_t, code, at + 1);
	case JUMP_SHORT:
		return address + at + JUMP_SHORT_SIZE + BYTES_GET(int8_t, code, at + 1);
	default:
		return 0;
	}
}
