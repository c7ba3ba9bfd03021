/* Reads the registers that a stack walk needs, on aarch64. */
#pragma once

#include "target/registers.h"

static inline __attribute__((always_inline)) void capture_registers(struct registers *registers)
{
	__asm__ volatile("stp x19, x20, [%0, 19*8]\n"
			 "stp x21, x22, [%0, 21*8]\n"
			 "stp x23, x24, [%0, 23*8]\n"
			 "stp x25, x26, [%0, 25*8]\n"
			 "stp x27, x28, [%0, 27*8]\n"
			 "stp x29, x30, [%0, 29*8]\n"
			 "mov x9, sp\n"
			 "adr x10, .\n"
			 "stp x9, x10, [%0, 31*8]\n"
			 :
			 : "r"(registers->values)
			 : "x9", "x10", "memory");
	registers->known = (UINT64_C(1) << REGISTER_COUNT) - (UINT64_C(1) << 19);
}
