#include "target/arch.h"

#include <elf.h>
#include <string.h>

const unsigned arch_elf_machine = EM_AARCH64;
const unsigned arch_red_zone = 0;

#define ALL_REGISTERS ((UINT64_C(1) << REGISTER_COUNT) - 1)

void arch_decode_registers(const struct user_regs_struct *raw, struct registers *registers,
			   struct finished_call *call)
{
	memcpy(registers->values, raw->regs, sizeof raw->regs);
	registers->values[REGISTER_SP] = raw->sp;
	registers->values[REGISTER_PC] = raw->pc;
	registers->known = ALL_REGISTERS;

	/* Before a stop the kernel forgets the call, and its result replaces the first argument. */
	*call = (struct finished_call){.number = -1};
}

void arch_set_call_result(struct user_regs_struct *raw, int64_t result)
{
	raw->regs[0] = (uint64_t)result;
}

/* X0 to X30, SP and PC: the same order as DWARF's. */
const uint64_t arch_perf_register_mask = ALL_REGISTERS;

void arch_decode_perf_registers(const uint64_t *values, struct registers *registers)
{
	memcpy(registers->values, values, sizeof registers->values);
	registers->known = ALL_REGISTERS;
}
