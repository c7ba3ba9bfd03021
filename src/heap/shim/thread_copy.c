#include "heap/shim/thread_copy.h"

#include "heap/shim/shim.h"

#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>

enum { SMALLEST_PAGE = 4096 };

static pthread_t first_thread;
static uintptr_t first_stack_top;
static THREAD_LOCAL uintptr_t readable_from; /* up to the top of the thread's stack */

void thread_copy_init(void)
{
	first_thread = pthread_self();
	first_stack_top = getauxval(AT_RANDOM);
}

/* The main stack ends at the AT_RANDOM bytes, and any other at its thread's descriptor. */
static uintptr_t stack_top(void)
{
	pthread_t self = pthread_self();
	return self == first_thread ? first_stack_top : (uintptr_t)self;
}

/* Probes with futex, which even strict sandboxes allow. The call wakes and requeues nobody. */
static bool is_readable(uintptr_t address)
{
	return syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, 0) >= 0 ||
	       errno == EAGAIN;
}

/* Another stack may lie just below this thread's, with a guard page between them. */
static bool reaches_top(uintptr_t sp, uintptr_t top)
{
	if (!readable_from)
		readable_from = top & -(uintptr_t)SMALLEST_PAGE;
	while (readable_from > sp && is_readable(readable_from - SMALLEST_PAGE))
		readable_from -= SMALLEST_PAGE;
	return readable_from <= sp;
}

bool thread_copy_stack(struct thread_copy *copy)
{
	uintptr_t sp = copy->registers.values[REGISTER_SP], top = stack_top();
	bool fits = top - sp <= sizeof copy->stack && reaches_top(sp, top);
	size_t size = fits ? top - sp : 0;
	memcpy(copy->stack, (void *)sp, size);
	copy->stack_size = (uint32_t)size;
	return fits;
}
