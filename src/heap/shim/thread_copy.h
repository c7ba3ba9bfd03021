/* Copies the calling thread's registers and stack, so that sprof can walk them later. */
#pragma once

#include "heap/channel.h"

#if defined(__x86_64__)
#include "heap/shim/registers_x86_64.h"
#elif defined(__aarch64__)
#include "heap/shim/registers_aarch64.h"
#endif

/* Must be called first, on the program's main thread. */
void thread_copy_init(void);

/*
 * Copies the stack from the stack pointer in `copy` to its top. Copies nothing, and returns false,
 * if the stack is too deep or is not the thread's own, as in a coroutine.
 */
bool thread_copy_stack(struct thread_copy *copy);
