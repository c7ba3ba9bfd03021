/* Copies the calling thread's stack, so that sprof can walk it later. */
#pragma once

#include "heap/channel.h"

/*
 * Copies the stack from the stack pointer in `copy` to its top. Copies nothing, and returns false,
 * if the stack is too deep or is not the thread's own, as in a coroutine.
 */
bool thread_copy_stack(struct thread_copy *copy, pid_t pid, pid_t tid);
