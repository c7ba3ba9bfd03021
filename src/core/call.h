/* Tells from a thread's saved registers whether it was waiting in a system call. */
#pragma once

#include "target/memory.h"
#include "target/thread_files.h"

#include <sys/user.h>

/*
 * Whatever writes a core interrupts every wait first, so only a call that was cut short counts. On
 * aarch64, the first argument of one that fails with EINTR is lost, and is given as 0.
 */
bool interrupted_call(const struct user_regs_struct *registers, const struct memory *memory,
		      struct blocked_call *call);
