#include "target/mutex.h"

#include "target/memory.h"

#include <linux/futex.h>
#include <sys/syscall.h>

/* How glibc's pthread_mutex_t begins on 64-bit machines. It is part of the ABI. */
struct glibc_mutex {
	uint32_t lock;
	uint32_t recursion;
	int32_t owner;
	uint32_t users;
	uint32_t kind;
};

enum {
	LOCKED_WITH_WAITERS = 2,
	KIND_ROBUST = 16,
	KIND_INHERITS_PRIORITY = 32,
	KIND_ALL_FLAGS = 0x3ff,
	COMMAND_LOCK_PI2 = 13, /* newer than some kernel headers */
};

static bool is_futex_wait(const struct blocked_call *call)
{
	/* A timed wait that was once stopped goes on under another number. */
	if (call->number != SYS_futex && call->number != SYS_restart_syscall)
		return false;
	int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
	return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
	       command == COMMAND_LOCK_PI2;
}

pid_t mutex_owner(pid_t tid, const struct blocked_call *call)
{
	struct process_memory process = process_memory_of(tid);
	struct glibc_mutex mutex;
	if (!is_futex_wait(call) ||
	    !memory_read(&process.memory, call->arguments[0], &mutex, sizeof mutex))
		return 0;

	/* Any word can be waited on, so every field has to make sense. */
	bool lock_holds_owner = mutex.kind & (KIND_ROBUST | KIND_INHERITS_PRIORITY);
	bool locked = lock_holds_owner ? (pid_t)(mutex.lock & FUTEX_TID_MASK) == mutex.owner
				       : mutex.lock == LOCKED_WITH_WAITERS;
	bool plausible = mutex.owner > 0 && mutex.users > 0 && !(mutex.kind & ~KIND_ALL_FLAGS);
	return locked && plausible ? mutex.owner : 0;
}
