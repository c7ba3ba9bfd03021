/* What the shim needs of x86-64: registers for a walk, the thread pointer and system calls. */
#pragma once

#include "heap/shim/shim.h"
#include "target/registers.h"

INLINE void capture_registers(struct registers *registers)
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

INLINE uintptr_t thread_pointer(void)
{
	uintptr_t pointer;
	__asm__("movq %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

INLINE long system_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}
