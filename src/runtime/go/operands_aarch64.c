#include "runtime/go/operands.h"

enum { INSTRUCTION = sizeof(uint32_t), WORD = sizeof(uint64_t), PAGE_BITS = 12, NO_REGISTER = 32 };

static uint64_t field(uint32_t instruction, int low, int width)
{
	return instruction >> low & ((1u << width) - 1);
}

static uint64_t signed_field(uint32_t instruction, int low, int width)
{
	uint64_t sign = UINT64_C(1) << (width - 1);
	return (field(instruction, low, width) ^ sign) - sign;
}

/* An address is built in one register, and used by the instructions that follow at once. */
void go_list_operands(struct go_code code, address_list *operands)
{
	uint64_t holder = NO_REGISTER, value = 0;
	for (size_t i = 0; i + INSTRUCTION <= code.bytes.size; i += INSTRUCTION) {
		uint32_t instruction = BYTES_GET(uint32_t, code.bytes, i);
		uint64_t pc = code.address + i;
		uint64_t distance =
			signed_field(instruction, 5, 19) << 2 | field(instruction, 29, 2);
		bool uses_holder = field(instruction, 5, 5) == holder;
		holder = NO_REGISTER;
		if ((instruction & 0x9f000000) == 0x90000000) { /* adrp */
			holder = field(instruction, 0, 5);
			value = ((pc >> PAGE_BITS) + distance) << PAGE_BITS;
		} else if ((instruction & 0x9f000000) == 0x10000000) { /* adr, from a linker */
			holder = field(instruction, 0, 5);
			value = pc + distance;
			array_push(operands, value);
		} else if (uses_holder && (instruction & 0xffc00000) == 0x91000000) { /* add */
			holder = field(instruction, 0, 5);
			value += field(instruction, 10, 12);
			array_push(operands, value);
		} else if (uses_holder && (instruction & 0xff800000) == 0xf9000000) { /* ldr, str */
			array_push(operands, value + field(instruction, 10, 12) * WORD);
		} else if (uses_holder && (instruction & 0xff800000) == 0xa9000000) { /* ldp, stp */
			uint64_t first = value + signed_field(instruction, 15, 7) * WORD;
			array_push(operands, first);
			array_push(operands, first + WORD);
		}
	}
}

void go_list_callees(struct go_code code, address_list *callees)
{
	for (size_t i = 0; i + INSTRUCTION <= code.bytes.size; i += INSTRUCTION) {
		uint32_t instruction = BYTES_GET(uint32_t, code.bytes, i);
		if ((instruction & 0xfc000000) == 0x94000000) /* bl */
			array_push(callees, code.address + i +
						    signed_field(instruction, 0, 26) * INSTRUCTION);
	}
}
