/* Reads the registers that a stack walk needs, on x86-64. */
#pragma once

#include "target/registers.h"

static inline __attribute__((always_inline)) void capture_registers(struct registers *registers)
{
	__asm__ volatile("movq %%rbx, 3*8(%0)\n"
			 "movq %%rbp, 6*8(%0)\n"
			 "movq %%rsp, 7*8(%0)\n"
			 "movq %%r12, 12*8(%0)\n"
			 "movq %%r13, 13*8(%0)\n"
			 "movq %%r14, 14*8(%0)\n"
			 "movq %%r15, 15*8(%0)\n"
			 "leaq 0(%%rip), %%rax\n"
			 "movq %%rax, 16*8(%0)\n"
			 :
			 : "r"(registers->values)
			 : "rax", "memory");
	registers->known =
		1 << 3 | 1 << REGISTER_FP | 1 << REGISTER_SP | 0xf << 12 | 1 << REGISTER_PC;
}
