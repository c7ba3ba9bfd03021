/* Any word can be waited on, so a lock is recognised only if every field makes sense. */
#include "target/futex_lock.h"

#include "base/macros.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

enum {
	BYTES_BEFORE_WORD = 48,
	COMMAND_LOCK_PI2 = 13,	/* newer than some kernel headers */
	MOST_THREADS = 1 << 22, /* PID_MAX_LIMIT */
};

/* How pthread_mutex_t begins on 64-bit machines. It is part of the ABI. */
struct glibc_mutex {
	uint32_t lock;
	uint32_t recursion;
	uint32_t owner;
	uint32_t users;
	uint32_t kind;
};

enum {
	LOCKED = 1,
	LOCKED_WITH_WAITERS = 2,
	KIND_TYPE = 3,
	KIND_RECURSIVE = 1,
	KIND_ROBUST = 16,
	KIND_INHERITS_PRIORITY = 32,
	KIND_ALL_FLAGS = 0x3ff,
};

/* pthread_rwlock_t from glibc 2.25 on; see pthread_rwlock_common.c. */
struct glibc_rwlock {
	uint32_t readers;
	uint32_t writers;
	uint32_t write_phase_futex;
	uint32_t writers_futex;
	uint32_t padding[2];
	uint32_t writer;
};

enum {
	WRITE_PHASE = 1,
	WRITE_LOCKED = 2,
	READER_SHIFT = 3,
	FUTEX_IS_SET = 1,
	FUTEX_IS_USED = 2,
};

/* In struct pthread, the tid follows the links of the list of threads. */
struct glibc_thread {
	uint64_t next;
	uint64_t previous;
	uint32_t tid;
};

/* pthread_cond_t starts with these, and its two futex words follow its count of waiters. */
struct glibc_condition {
	uint64_t waits_begun;
	uint64_t group_start;
};

enum { CONDITION_IS_SHARED = 1, CONDITION_WAITER_SHIFT = 3 };

/* Where the futex words are: from glibc 2.25, and from 2.41. */
static const uint64_t condition_futex_offsets[] = {40, 32};

struct futex_call {
	uint64_t address;
	int command;
	bool is_private;
	uint32_t expected;
	bool has_timeout;
	bool has_real_time_clock; /* as glibc's waits without a timeout have */
};

static bool is_thread_id(uint32_t number)
{
	return number > 0 && number <= MOST_THREADS;
}

static struct lock_owner mutex_owner(const struct memory *memory, uint64_t address)
{
	struct glibc_mutex mutex;
	if (!memory_read(memory, address, &mutex, sizeof mutex) || !is_thread_id(mutex.owner) ||
	    !is_thread_id(mutex.users) || mutex.kind & ~KIND_ALL_FLAGS)
		return (struct lock_owner){0};
	if (mutex.kind & (KIND_ROBUST | KIND_INHERITS_PRIORITY))
		return (struct lock_owner){
			(mutex.lock & FUTEX_TID_MASK) == mutex.owner ? (pid_t)mutex.owner : 0,
			.has_sleepers = mutex.lock & FUTEX_WAITERS};
	bool is_locked = (mutex.lock == LOCKED || mutex.lock == LOCKED_WITH_WAITERS) &&
			 (mutex.recursion == 0 || (mutex.kind & KIND_TYPE) == KIND_RECURSIVE);
	return (struct lock_owner){is_locked ? (pid_t)mutex.owner : 0,
				   .has_sleepers = mutex.lock == LOCKED_WITH_WAITERS};
}

static struct lock_owner rwlock_owner(const struct memory *memory, uint64_t address)
{
	struct glibc_rwlock lock;
	if (!memory_read(memory, address, &lock, sizeof lock) || lock.padding[0] ||
	    lock.padding[1] || !(lock.readers & WRITE_LOCKED) ||
	    !(lock.writers_futex & FUTEX_IS_SET) ||
	    (lock.write_phase_futex | lock.writers_futex) > (FUTEX_IS_SET | FUTEX_IS_USED) ||
	    (lock.readers & WRITE_PHASE) != (lock.write_phase_futex & FUTEX_IS_SET))
		return (struct lock_owner){0};
	if (!(lock.readers & WRITE_PHASE))
		return (struct lock_owner){
			.has_readers = !lock.writer && is_thread_id(lock.readers >> READER_SHIFT)};
	return (struct lock_owner){is_thread_id(lock.writer) ? (pid_t)lock.writer : 0,
				   .has_sleepers = (lock.write_phase_futex | lock.writers_futex) &
						   FUTEX_IS_USED};
}

static struct lock_owner joined_thread(const struct memory *memory, uint64_t address)
{
	uint32_t tid;
	bool runs = memory_read(memory, address, &tid, sizeof tid) && is_thread_id(tid);
	return (struct lock_owner){runs ? (pid_t)tid : 0, .has_sleepers = true};
}

struct lock_owner futex_lock_owner(const struct memory *memory, struct futex_lock lock)
{
	switch (lock.kind) {
	case FUTEX_MUTEX:
		return mutex_owner(memory, lock.address);
	case FUTEX_RWLOCK:
		return rwlock_owner(memory, lock.address);
	case FUTEX_THREAD:
		return joined_thread(memory, lock.address);
	default:
		return (struct lock_owner){0};
	}
}

/* Rust's mutex also expects 2, but waits with a bit set and no timeout, as glibc's never does. */
static bool waits_as_for_mutex(const struct futex_call *call)
{
	bool waits_so = call->command == FUTEX_WAIT || call->has_timeout;
	return call->command == FUTEX_LOCK_PI || call->command == COMMAND_LOCK_PI2 ||
	       (waits_so &&
		(call->expected == LOCKED_WITH_WAITERS || call->expected & FUTEX_WAITERS));
}

static bool waits_as_for_rwlock(const struct futex_call *call)
{
	return call->command == FUTEX_WAIT_BITSET && call->has_real_time_clock &&
	       (call->expected & ~FUTEX_IS_SET) == FUTEX_IS_USED;
}

/* The kernel clears the tid at the thread's exit, and wakes a futex that is not private. */
static bool is_thread(const struct memory *memory, const struct futex_call *call)
{
	uint64_t links = call->address - offsetof(struct glibc_thread, tid), back;
	struct glibc_thread thread;
	return !call->is_private && is_thread_id(call->expected) &&
	       memory_read(memory, links, &thread, sizeof thread) && thread.tid == call->expected &&
	       memory_read(memory, thread.previous, &back, sizeof back) && back == links;
}

/* Returns its address, or 0. Readers wait on the first word only where writers go first. */
static uint64_t find_rwlock(const struct memory *memory, const struct futex_call *call)
{
	static const uint64_t offsets[] = {offsetof(struct glibc_rwlock, write_phase_futex),
					   offsetof(struct glibc_rwlock, writers_futex),
					   offsetof(struct glibc_rwlock, readers)};
	for (size_t i = 0; i < COUNT_OF(offsets); i++) {
		uint64_t address = call->address - offsets[i];
		bool expects_so = offsets[i] ? (call->expected & ~FUTEX_IS_SET) == FUTEX_IS_USED
					     : call->expected & WRITE_LOCKED;
		if (address % sizeof address || !expects_so)
			continue;
		struct lock_owner owner = rwlock_owner(memory, address);
		if (owner.inner_tid || owner.has_readers)
			return address;
	}
	return 0;
}

/*
 * Before glibc 2.33, a wait without a timeout is the plain call that other libraries make too. Then
 * the group's doubled count of sleepers, 24 bytes before its word, must agree as well.
 */
static bool waits_as_for_condition(const struct memory *memory, const struct futex_call *call)
{
	enum { SLEEPERS_BEFORE_WORD = 24 };
	uint32_t sleepers;
	if (call->command == FUTEX_WAIT_BITSET)
		return call->has_timeout || call->has_real_time_clock;
	return call->command == FUTEX_WAIT && !call->has_timeout && call->expected == 0 &&
	       memory_read(memory, call->address - SLEEPERS_BEFORE_WORD, &sleepers,
			   sizeof sleepers) &&
	       is_thread_id(sleepers >> 1);
}

/* Returns its address, or 0. Both counters are doubled, and the first is the larger. */
static uint64_t find_condition(const struct memory *memory, const struct futex_call *call)
{
	uint64_t words = call->address & ~UINT64_C(7);
	uint32_t references;
	if (!waits_as_for_condition(memory, call) ||
	    !memory_read(memory, words - sizeof references, &references, sizeof references) ||
	    (references & CONDITION_IS_SHARED) == call->is_private ||
	    !is_thread_id(references >> CONDITION_WAITER_SHIFT))
		return 0;
	for (size_t i = 0; i < COUNT_OF(condition_futex_offsets); i++) {
		struct glibc_condition condition;
		uint64_t address = words - condition_futex_offsets[i];
		/* From 2.41 the second is not doubled. */
		if (memory_read(memory, address, &condition, sizeof condition) &&
		    is_thread_id(
			    (uint32_t)MIN(UINT32_MAX, (condition.waits_begun >> 1) -
							      (condition.group_start >> (i == 0)))))
			return address;
	}
	return 0;
}

static struct futex_lock identify(const struct memory *memory, const struct futex_call *call)
{
	uint64_t address;
	if (waits_as_for_mutex(call) && mutex_owner(memory, call->address).inner_tid)
		return (struct futex_lock){FUTEX_MUTEX, .address = call->address};
	if (is_thread(memory, call))
		return (struct futex_lock){FUTEX_THREAD, .address = call->address};
	if ((address = find_rwlock(memory, call)))
		return (struct futex_lock){FUTEX_RWLOCK, .address = address};
	if ((address = find_condition(memory, call)))
		return (struct futex_lock){FUTEX_CONDITION, .address = address};
	return (struct futex_lock){FUTEX_PLAIN, call->address,
				   .may_be_free =
					   waits_as_for_mutex(call) || waits_as_for_rwlock(call)};
}

void futex_lock_candidates(uint64_t word, struct futex_lock candidates[FUTEX_CANDIDATES])
{
	candidates[0] = (struct futex_lock){FUTEX_MUTEX, .address = word};
	candidates[1] = (struct futex_lock){
		FUTEX_RWLOCK, .address = word - offsetof(struct glibc_rwlock, write_phase_futex)};
	candidates[2] = (struct futex_lock){
		FUTEX_RWLOCK, .address = word - offsetof(struct glibc_rwlock, writers_futex)};
}

/* The memory around a futex word, so that one read serves all the guesses. */
struct surroundings {
	struct memory memory;
	const struct memory *target;
	uint64_t address;
	size_t size;
	char bytes[BYTES_BEFORE_WORD + sizeof(struct glibc_rwlock)];
};

static size_t read_surroundings(const struct memory *memory, const struct memory_range *ranges,
				size_t count)
{
	const struct surroundings *near = CONTAINER_OF(memory, const struct surroundings, memory);
	uint64_t offset = ranges->address - near->address;
	if (count != 1 || offset > near->size || ranges->size > near->size - offset)
		return near->target->read(near->target, ranges, count);
	memcpy(ranges->buffer, near->bytes + offset, ranges->size);
	return ranges->size;
}

struct futex_lock futex_lock_identify(const struct memory *memory, const struct blocked_call *call)
{
	const uint64_t *arguments = call->arguments;
	struct futex_call futex = {arguments[0],
				   (int)arguments[1] & FUTEX_CMD_MASK,
				   arguments[1] & FUTEX_PRIVATE_FLAG,
				   (uint32_t)arguments[2],
				   arguments[3] != 0,
				   arguments[1] & FUTEX_CLOCK_REALTIME};
	/* A timed wait that was once stopped goes on under another number, as other calls do. */
	bool is_restarted = call->number == SYS_restart_syscall;
	bool waits = futex.command == FUTEX_WAIT || futex.command == FUTEX_WAIT_BITSET ||
		     futex.command == FUTEX_LOCK_PI || futex.command == COMMAND_LOCK_PI2;
	if (!waits || !futex.address || !(is_restarted || call->number == SYS_futex))
		return (struct futex_lock){.kind = FUTEX_NONE};
	struct surroundings near = {
		{read_surroundings}, memory, .address = futex.address - BYTES_BEFORE_WORD};
	near.size = memory_read_some(memory, near.address, near.bytes, sizeof near.bytes);
	struct futex_lock lock = identify(&near.memory, &futex);
	lock.has_timeout = futex.has_timeout;
	lock.is_shared = !futex.is_private && lock.kind != FUTEX_THREAD;
	if (is_restarted && lock.kind == FUTEX_PLAIN && !futex.is_private)
		return (struct futex_lock){.kind = FUTEX_NONE};
	return lock;
}
