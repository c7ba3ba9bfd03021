#include "runtime/php/arch.h"

enum { MOV_BYTE = 0x8a, MOVZX_BYTE = 0xb6, RIP_RELATIVE = 0x05 };

uint64_t php_find_loaded_byte(struct bytes code, uint64_t address)
{
	for (size_t i = 0; i + 2 + sizeof(int32_t) <= code.size; i++)
		if ((code.data[i] == MOV_BYTE || code.data[i] == MOVZX_BYTE) &&
		    (code.data[i + 1] & 0xc7) == RIP_RELATIVE)
			return address + i + 2 + sizeof(int32_t) +
			       (uint64_t)BYTES_GET(int32_t, code, i + 2);
	return 0;
}
