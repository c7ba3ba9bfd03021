#include "heap/shim/thread_copy.h"

#include "heap/shim/threads.h"

#include <string.h>

enum { SMALLEST_PAGE = 4096 };

/* The main stack ends at the AT_RANDOM bytes, and any other at its thread's descriptor. */
static uintptr_t stack_top(pid_t pid, pid_t tid)
{
	return tid == pid ? hooks.process.main_stack_top : thread_pointer();
}

/* Another stack may lie just below this thread's, with a guard page between them. */
static bool reaches_top(uintptr_t sp, uintptr_t top, pid_t tid)
{
	struct thread_sampler *thread = this_sampler();
	if (thread->tid != tid)
		thread->readable_from = top & -(uintptr_t)SMALLEST_PAGE;
	thread->tid = tid;
	for (; thread->readable_from > sp; thread->readable_from -= SMALLEST_PAGE) {
		long result = probe_word(thread->readable_from - SMALLEST_PAGE);
		if (result < 0 && result != -EAGAIN)
			return false;
	}
	return true;
}

bool thread_copy_stack(struct thread_copy *copy, pid_t pid, pid_t tid)
{
	uintptr_t sp = copy->registers.values[REGISTER_SP], top = stack_top(pid, tid);
	bool fits = top - sp <= sizeof copy->stack && reaches_top(sp, top, tid);
	size_t size = fits ? top - sp : 0;
	memcpy(copy->stack, (void *)sp, size);
	copy->stack_size = (uint32_t)size;
	return fits;
}
