/* What differs between architectures in stopping and sampling a thread. */
#pragma once

#include "target/registers.h"

#include <sys/user.h>

/* A system call that a stopped thread is returning from. */
struct finished_call {
	long number; /* negative if there is none, or the architecture hides it */
	int64_t result;
	uint64_t arguments[4];
};

/* The ELF machine whose programs sprof can sample. */
extern const unsigned arch_elf_machine;
/* The bytes below the stack pointer that a leaf function may use. */
extern const unsigned arch_red_zone;

void arch_decode_registers(const struct user_regs_struct *raw, struct registers *registers,
			   struct finished_call *call);
void arch_set_call_result(struct user_regs_struct *raw, int64_t result);

/* The sample_regs_user mask to ask perf for, and how to read what it then gives. */
extern const uint64_t arch_perf_register_mask;
void arch_decode_perf_registers(const uint64_t *values, struct registers *registers);
