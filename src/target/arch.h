/* What differs between architectures in stopping and sampling a thread. */
#pragma once

#include "target/registers.h"

#include <sys/types.h>
#include <sys/user.h>

/* The kernel's own results, which make it start a call again. No program sees them. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

/* A system call that a stopped thread is entering or returning from. */
struct system_call {
	long number; /* negative if there is none */
	int64_t result;
	uint64_t arguments[6];
};

/* The ELF machine whose programs sprof can sample. */
extern const unsigned arch_elf_machine;
/* The bytes below the stack pointer that a leaf function may use. */
extern const unsigned arch_red_zone;

void arch_decode_registers(const struct user_regs_struct *raw, struct registers *registers);
/* The first argument of a call that has returned is right only after arch_recover_argument. */
struct system_call arch_decode_call(pid_t tid, const struct user_regs_struct *raw);

enum recovery { ARGUMENT_KNOWN, ARGUMENT_LOST_TO_HANDLER, ARGUMENT_HIDDEN };

enum recovery arch_recover_argument(pid_t tid, const struct user_regs_struct *raw,
				    struct system_call *call);

/* Sets the registers as they are when the call returns to `pc`. */
void arch_return_from_call(struct user_regs_struct *raw, const struct system_call *call,
			   uint64_t pc);
/* Sets them so that the thread next makes the call that returns to `pc`. */
void arch_rewind_call(struct user_regs_struct *raw, const struct system_call *call, uint64_t pc);
/* The same for a wait that gave EINTR. Returns false if a signal's handler is due to end it. */
bool arch_restart_wait(pid_t tid, struct user_regs_struct *raw, const struct system_call *call);

/* The sample_regs_user mask to ask perf for, and how to read what it then gives. */
extern const uint64_t arch_perf_register_mask;
void arch_decode_perf_registers(const uint64_t *values, struct registers *registers);
