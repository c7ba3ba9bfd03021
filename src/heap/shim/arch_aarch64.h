/* What the shim needs of aarch64: registers for a walk, the thread pointer and system calls. */
#pragma once

#include "heap/shim/shim.h"
#include "target/registers.h"

INLINE void capture_registers(struct registers *registers)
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

INLINE uintptr_t thread_pointer(void)
{
	return (uintptr_t)__builtin_thread_pointer();
}

INLINE long system_call(long number, long a, long b, long c, long d, long e, long f)
{
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;
	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
}
