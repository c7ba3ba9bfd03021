#include "target/arch.h"

#include "target/descriptors.h"
#include "target/kernel.h"
#include "target/memory.h"
#include "target/old_headers.h"
#include "target/signals.h"
#include "target/syscalls.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

const unsigned arch_elf_machine = EM_AARCH64;
const unsigned arch_red_zone = 0;

#define ALL_REGISTERS ((UINT64_C(1) << REGISTER_COUNT) - 1)

#define SVC_INSTRUCTION UINT32_C(0xd4000001)

enum {
	NUMBER_REGISTER = 8,
	MOST_CALLS = 1024,
	/* A signal frame takes 4,688 bytes, and more with long SVE vectors. */
	SIGNAL_FRAME_PAGES = 4,
	SMALLEST_PAGE = 4096,
};

void arch_decode_registers(const struct user_regs_struct *raw, struct registers *registers)
{
	memcpy(registers->values, raw->regs, sizeof raw->regs);
	registers->values[REGISTER_SP] = raw->sp;
	registers->values[REGISTER_PC] = raw->pc;
	registers->known = ALL_REGISTERS;
}

/* Before a stop the kernel forgets the call, and rewinds one that it will restart (do_signal). */
struct system_call arch_decode_call(pid_t tid, const struct user_regs_struct *raw)
{
	struct process_memory process = process_memory_of(tid);
	struct system_call call = {.number = -1};
	uint32_t code[2] = {0};
	if (raw->regs[NUMBER_REGISTER] < MOST_CALLS)
		memory_read_some(&process.memory, raw->pc - sizeof *code, code, sizeof code);
	if (code[0] != SVC_INSTRUCTION && code[1] != SVC_INSTRUCTION)
		return call;
	call.number = (long)raw->regs[NUMBER_REGISTER];
	call.result = code[0] == SVC_INSTRUCTION ? (int64_t)raw->regs[0] : -ERESTARTNOINTR;
	memcpy(call.arguments, raw->regs, sizeof call.arguments);
	return call;
}

/* A handler that has just returned leaves a frame below the stack, with these very registers. */
static bool has_left_handler(pid_t tid, const struct user_regs_struct *raw)
{
	struct process_memory process = process_memory_of(tid);
	char below[SIGNAL_FRAME_PAGES * SMALLEST_PAGE];
	for (size_t size = sizeof below; size > 0; size -= SMALLEST_PAGE)
		if (memory_read(&process.memory, raw->sp - size, below, size))
			return memmem(below, size, raw, offsetof(struct user_regs_struct, pstate));
	return false;
}

/*
 * A frame on an alternate stack cannot be found. So in a program with handlers, a call is taken to
 * have failed by the stop only if its first argument is one with which a stop makes it fail.
 */
static bool fits_failure(pid_t tid, const struct system_call *call)
{
	struct process_memory process = process_memory_of(tid);
	uint64_t argument = call->arguments[0], word;
	enum descriptor_kind kind = descriptor_kind(tid, argument);
	switch (call->number) {
	case SYS_epoll_pwait:
	case SYS_epoll_pwait2:
	case SYS_io_uring_enter:
		return kind == DESCRIPTOR_EVENTS;
	case SYS_rt_sigtimedwait:
	case SYS_io_getevents:
		return memory_read(&process.memory, argument, &word, sizeof word);
	case SYS_fallocate:
		return kind == DESCRIPTOR_FILE;
	default:
		return kind == DESCRIPTOR_SOCKET && syscall_fails_on_stop(call->number);
	}
}

/* glibc catches two signals of its own, above the standard ones, on the thread's stack. */
static bool has_handlers(pid_t tid)
{
	return signal_state_read(tid).caught &
	       ~(signal_bit(__SIGRTMIN) | signal_bit(__SIGRTMIN + 1));
}

/* The kernel's struct ptrace_syscall_info and its constants, which glibc has only from 2.31. */
struct syscall_info {
	uint8_t kind, padding[3];
	uint32_t arch;
	uint64_t pc, sp, number, arguments[6];
};

enum { GET_SYSCALL_INFO = 0x420e, INFO_OF_SECCOMP = 3 };

/*
 * The result has replaced it in X0. The kernel keeps a copy, and shows it in a stop whose siginfo
 * says seccomp (ptrace_get_syscall_info, since Linux 5.3).
 */
static bool read_first_argument(pid_t tid, uint64_t *argument)
{
	siginfo_t own,
		seccomp = {.si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
	struct syscall_info info = {0};
	if (kernel_ptrace(PTRACE_GETSIGINFO, tid, 0, &own) != 0)
		return false;
	kernel_ptrace(PTRACE_SETSIGINFO, tid, 0, &seccomp);
	kernel_ptrace(GET_SYSCALL_INFO, tid, sizeof info, &info);
	kernel_ptrace(PTRACE_SETSIGINFO, tid, 0, &own);
	*argument = info.arguments[0];
	return info.kind == INFO_OF_SECCOMP;
}

/* The kernel's copy is that of the thread's latest call, so rt_sigreturn replaces it. */
enum recovery arch_recover_argument(pid_t tid, const struct user_regs_struct *raw,
				    struct system_call *call)
{
	if (has_left_handler(tid, raw))
		return ARGUMENT_LOST_TO_HANDLER;
	if (!read_first_argument(tid, &call->arguments[0]))
		return ARGUMENT_HIDDEN;
	return call->result != -EINTR || fits_failure(tid, call) || !has_handlers(tid)
		       ? ARGUMENT_KNOWN
		       : ARGUMENT_LOST_TO_HANDLER;
}

void arch_return_from_call(struct user_regs_struct *raw, const struct system_call *call,
			   uint64_t pc)
{
	memcpy(raw->regs, call->arguments, sizeof call->arguments);
	raw->regs[0] = (uint64_t)call->result;
	raw->pc = pc;
}

void arch_rewind_call(struct user_regs_struct *raw, const struct system_call *call, uint64_t pc)
{
	memcpy(raw->regs, call->arguments, sizeof call->arguments);
	raw->pc = pc - sizeof SVC_INSTRUCTION;
}

/*
 * A handler that ran before the restart would not end the wait. So a mask that only the wait had,
 * as with epoll_pwait, is taken back first: PTRACE_GETSIGMASK gives the one that it replaced.
 */
bool arch_restart_wait(pid_t tid, struct user_regs_struct *raw, const struct system_call *call)
{
	struct signal_state signals = signal_state_read(tid);
	uint64_t mask;
	if (signals.pending & ~signals.ignored ||
	    kernel_ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) != 0 ||
	    kernel_ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask) != 0)
		return false;
	arch_rewind_call(raw, call, raw->pc);
	return true;
}

/* X0 to X30, SP and PC: the same order as DWARF's. */
const uint64_t arch_perf_register_mask = ALL_REGISTERS;

void arch_decode_perf_registers(const uint64_t *values, struct registers *registers)
{
	memcpy(registers->values, values, sizeof registers->values);
	registers->known = ALL_REGISTERS;
}
