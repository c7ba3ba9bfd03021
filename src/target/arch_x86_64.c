#include "target/arch.h"

#include <asm/perf_regs.h>
#include <elf.h>

const unsigned arch_elf_machine = EM_X86_64;
const unsigned arch_red_zone = 128;

#define ALL_REGISTERS ((UINT64_C(1) << REGISTER_COUNT) - 1)

enum { SYSCALL_INSTRUCTION_SIZE = 2 };

void arch_decode_registers(const struct user_regs_struct *raw, struct registers *registers)
{
	*registers = (struct registers){
		.values = {raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi, raw->rbp,
			   raw->rsp, raw->r8, raw->r9, raw->r10, raw->r11, raw->r12, raw->r13,
			   raw->r14, raw->r15, raw->rip},
		.known = ALL_REGISTERS,
	};
}

struct system_call arch_decode_call(pid_t tid, const struct user_regs_struct *raw)
{
	(void)tid;
	/* `syscall` leaves its return address in RCX. `int 0x80` has other numbers, and does not.
	 */
	return (struct system_call){
		.number = raw->rcx == raw->rip ? (long)raw->orig_rax : -1,
		.result = (int64_t)raw->rax,
		.arguments = {raw->rdi, raw->rsi, raw->rdx, raw->r10, raw->r8, raw->r9},
	};
}

enum recovery arch_recover_argument(pid_t tid, const struct user_regs_struct *raw,
				    struct system_call *call)
{
	(void)tid;
	call->arguments[0] = raw->rdi;
	return ARGUMENT_KNOWN;
}

void arch_return_from_call(struct user_regs_struct *raw, const struct system_call *call,
			   uint64_t pc)
{
	raw->rdi = call->arguments[0];
	raw->rsi = call->arguments[1];
	raw->rdx = call->arguments[2];
	raw->r10 = call->arguments[3];
	raw->r8 = call->arguments[4];
	raw->r9 = call->arguments[5];
	raw->rax = (uint64_t)call->result;
	raw->rip = pc;
}

void arch_rewind_call(struct user_regs_struct *raw, const struct system_call *call, uint64_t pc)
{
	arch_return_from_call(raw, call, pc - SYSCALL_INSTRUCTION_SIZE);
	raw->rax = (uint64_t)call->number;
}

/* The kernel decides after the stop (arch_do_signal_or_restart), and gives a handler its EINTR. */
bool arch_restart_wait(pid_t tid, struct user_regs_struct *raw, const struct system_call *call)
{
	(void)tid;
	(void)call;
	raw->rax = (uint64_t)-ERESTARTNOHAND;
	return true;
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
