#include "runtime/go/operands.h"

enum { REX_W = 0x48, STORE = 0x89, LOAD = 0x8b, LEA = 0x8d, CALL = 0xe8, RIP_RELATIVE = 0x05 };

/* Of a displacement that ends its instruction. */
static uint64_t destination_at(struct go_code code, size_t offset)
{
	return code.address + offset + sizeof(int32_t) +
	       (uint64_t)BYTES_GET(int32_t, code.bytes, offset);
}

void go_list_operands(struct go_code code, address_list *operands)
{
	for (size_t i = 0; i + 3 + sizeof(int32_t) <= code.bytes.size; i++) {
		const uint8_t *bytes = code.bytes.data + i;
		if ((bytes[0] & 0xf8) == REX_W &&
		    (bytes[1] == STORE || bytes[1] == LOAD || bytes[1] == LEA) &&
		    (bytes[2] & 0xc7) == RIP_RELATIVE)
			array_push(operands, destination_at(code, i + 3));
	}
}

void go_list_callees(struct go_code code, address_list *callees)
{
	for (size_t i = 0; i + 1 + sizeof(int32_t) <= code.bytes.size; i++)
		if (code.bytes.data[i] == CALL)
			array_push(callees, destination_at(code, i + 1));
}
