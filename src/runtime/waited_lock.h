/* The lock that a futex call waits for, be it a runtime's or glibc's: its name and its holder. */
#pragma once

#include "runtime/runtime_set.h"
#include "target/futex_lock.h"

/* A process, alive or in a core file. */
struct lock_context {
	const struct memory *memory;
	const struct address_space *space;
	struct runtime_set *runtimes;
};

struct waited_lock {
	struct futex_lock futex;
	struct runtime_lock of_runtime; /* its kind is NULL unless it is a runtime's */
	size_t runtime_place;
};

struct lock_holder {
	pid_t tid; /* 0 if there is none just now, or if it has ended */
	struct lock_owner owner;
};

/* The thread stands still. Returns false if the call is no futex wait. */
bool waited_lock_identify(struct waited_lock *lock, const struct lock_context *context, pid_t tid,
			  const struct blocked_call *call);
/* A new string for `waits_on`, such as "mutex db_lock". */
char *waited_lock_name(const struct waited_lock *lock, const struct lock_context *context);
struct lock_holder waited_lock_holder(const struct waited_lock *lock,
				      const struct lock_context *context);

/* Whether the wait is for a thread to end. */
bool waited_lock_is_thread(const struct waited_lock *lock);

static inline bool waited_lock_has_holder(const struct waited_lock *lock)
{
	return lock->of_runtime.kind ? lock->of_runtime.has_holder
				     : futex_has_owner(lock->futex.kind);
}

static inline bool waited_lock_times_out(const struct waited_lock *lock)
{
	return lock->futex.has_timeout && !lock->of_runtime.never_gives_up;
}

static inline uint64_t waited_lock_address(const struct waited_lock *lock)
{
	return lock->of_runtime.kind ? lock->of_runtime.address : lock->futex.address;
}
