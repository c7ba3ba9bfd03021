#include "target/arch.h"

#include <asm/perf_regs.h>
#include <elf.h>

const unsigned arch_elf_machine = EM_X86_64;
const unsigned arch_red_zone = 128;

#define ALL_REGISTERS ((UINT64_C(1) << REGISTER_COUNT) - 1)

void arch_decode_registers(const struct user_regs_struct *raw, struct registers *registers,
			   struct finished_call *call)
{
	*registers = (struct registers){
		.values = {raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi, raw->rbp,
			   raw->rsp, raw->r8, raw->r9, raw->r10, raw->r11, raw->r12, raw->r13,
			   raw->r14, raw->r15, raw->rip},
		.known = ALL_REGISTERS,
	};
	*call = (struct finished_call){
		.number = (long)raw->orig_rax,
		.result = (int64_t)raw->rax,
		.arguments = {raw->rdi, raw->rsi, raw->rdx, raw->r10},
	};
}

void arch_set_call_result(struct user_regs_struct *raw, int64_t result)
{
	raw->rax = (uint64_t)result;
}

/* AX to IP, then R8 to R15. */
const uint64_t arch_perf_register_mask =
	((UINT64_C(1) << (PERF_REG_X86_IP + 1)) - 1) | UINT64_C(0xff) << PERF_REG_X86_R8;

void arch_decode_perf_registers(const uint64_t *values, struct registers *registers)
{
	const uint64_t *r8 = values + PERF_REG_X86_IP + 1;
	*registers = (struct registers){
		.values = {values[PERF_REG_X86_AX], values[PERF_REG_X86_DX],
			   values[PERF_REG_X86_CX], values[PERF_REG_X86_BX],
			   values[PERF_REG_X86_SI], values[PERF_REG_X86_DI],
			   values[PERF_REG_X86_BP], values[PERF_REG_X86_SP], r8[0], r8[1], r8[2],
			   r8[3], r8[4], r8[5], r8[6], r8[7], values[PERF_REG_X86_IP]},
		.known = ALL_REGISTERS,
	};
}
