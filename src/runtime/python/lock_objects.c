#include "runtime/python/lock_objects.h"

#include "base/macros.h"

enum { WORD = sizeof(uint64_t), OBJECT_ALIGNMENT = 16, LOWEST_ADDRESS = 1 << 16 };

/* Counted from the end of PyObject. Each kind of lock starts with its semaphore or its PyMutex. */
enum { SEMAPHORE_AT = 0, WEAK_REFERENCES_AT = 8, RLOCK_OWNER_AT = 8, TYPE_BASE_AT = 240 };

/* The parking lot's entry for a waiter, counted from its semaphore. It is on the C stack. */
enum { PARKING_MINOR = 13, ENTRY_ADDRESS_AT = -8, ENTRY_NODE_AT = 32, ENTRY_DISTANCE = 4096 };

/* A ThreadHandle, counted from the end of its list nodes. */
enum { HANDLE_IDENT_AT = 0, HANDLE_PTHREAD_AT = 8, HANDLE_STATE_AT = 20, HANDLE_EVENT_AT = 25 };
enum { HANDLE_RUNNING = 3 };

enum { WAITER_LIMIT = 1 << 22, STACK_WORDS = 128, SUBCLASS_LIMIT = 8 };

enum lock_type lock_type_of(struct python_memory target, uint64_t object)
{
	/* A freed lock still points to where its semaphore was, and a new one may be there. */
	if (object % OBJECT_ALIGNMENT || !python_is_referenced(target, object))
		return LOCK_TYPE_NONE;
	uint64_t type = python_type_of(target, object);
	for (int depth = 0; type && depth < SUBCLASS_LIMIT; depth++) {
		if (python_type_is(target, type, "_thread.lock"))
			return LOCK_TYPE_LOCK;
		if (python_type_is(target, type, "_thread.RLock"))
			return LOCK_TYPE_RLOCK;
		if (python_type_is(target, type, "_queue.SimpleQueue"))
			return LOCK_TYPE_QUEUE;
		type = python_read_field(target, type, TYPE_BASE_AT);
	}
	return LOCK_TYPE_NONE;
}

/* An entry is in a doubly linked list. A neighbour may be leaving it, so one link is enough. */
uint64_t lock_parking_address(struct python_memory target, const struct futex_wait *wait)
{
	if (target.layout->minor < PARKING_MINOR || wait->address - wait->sp > ENTRY_DISTANCE)
		return 0;
	uint64_t node = wait->address + ENTRY_NODE_AT;
	if (python_read_word(target, python_read_word(target, node, 0), WORD) != node &&
	    python_read_word(target, python_read_word(target, node, WORD), 0) != node)
		return 0;
	return python_read_word(target, wait->address, ENTRY_ADDRESS_AT);
}

/* In glibc and in musl, the count of waiters follows the value. */
bool lock_may_be_semaphore(struct python_memory target, uint64_t futex)
{
	int32_t waiters = futex % WORD ? 0 : python_read_int(target, futex, sizeof(int32_t));
	return waiters > 0 && waiters <= WAITER_LIMIT;
}

bool lock_has_semaphore(struct python_memory target, uint64_t object, uint64_t futex)
{
	return python_read_field(target, object, SEMAPHORE_AT) == futex &&
	       lock_type_of(target, object) != LOCK_TYPE_NONE;
}

/* The method needs its object after the wait, so that is saved somewhere in the innermost calls. */
uint64_t lock_find_by_semaphore(struct python_memory live, const struct futex_wait *wait)
{
	uint64_t stack[STACK_WORDS], objects[STACK_WORDS] = {0}, semaphores[STACK_WORDS] = {0};
	struct memory_range ranges[STACK_WORDS];
	size_t words = memory_read_some(live.memory, wait->sp, stack, sizeof stack) / WORD;
	size_t count = 0;
	for (size_t i = 0; i < words; i++) {
		if (stack[i] < LOWEST_ADDRESS || stack[i] % OBJECT_ALIGNMENT || stack[i] >> 48)
			continue;
		objects[count] = stack[i];
		ranges[count] =
			(struct memory_range){stack[i] + live.layout->at.object_size + SEMAPHORE_AT,
					      &semaphores[count], WORD};
		count++;
	}
	/* A batch ends at the first word that was no pointer. */
	for (size_t i = 0; i < count; i++)
		for (size_t end = i + live.memory->read(live.memory, ranges + i, count - i) / WORD;
		     i < end; i++)
			if (semaphores[i] == wait->address && lock_type_of(live, objects[i]))
				return objects[i];
	return 0;
}

uint64_t lock_rlock_owner(struct python_memory target, uint64_t rlock)
{
	return python_read_field(target, rlock, RLOCK_OWNER_AT);
}

uint64_t lock_weak_reference(struct python_memory target, uint64_t lock)
{
	return target.layout->at.thread.join_lock
		       ? python_read_field(target, lock, WEAK_REFERENCES_AT)
		       : 0;
}

/* The main thread's handle has no pthread_t of its own. */
uint64_t lock_joined_pthread(struct python_memory target, uint64_t parking_address)
{
	uint64_t handle = parking_address - HANDLE_EVENT_AT;
	if (handle % WORD || python_read_int(target, handle, HANDLE_STATE_AT) != HANDLE_RUNNING)
		return 0;
	uint64_t ident = python_read_word(target, handle, HANDLE_IDENT_AT);
	uint64_t pthread = python_read_word(target, handle, HANDLE_PTHREAD_AT);
	return !pthread || pthread == ident ? ident : 0;
}
