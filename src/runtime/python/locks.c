#include "runtime/python/locks.h"

#include "base/alloc.h"
#include "runtime/python/gil.h"
#include "runtime/python/lock_names.h"
#include "runtime/python/lock_objects.h"

enum { CACHE_SLOTS = 251 };

static const char thread_kind[] = "thread";

struct lock_reader {
	const struct python_runtime *runtime;
	struct python_reader *stacks;
	struct python_memory live;
	struct python_memory copied; /* the snapshot */
	struct snapshot snapshot;
	prefetch_list gil_prefetch, gil_holder_prefetch, owner_prefetch;
	struct frame_chain chain;
	struct lock_names names;

	/* Both are indexed by a remainder of the address, and checked at each use. */
	uint64_t lock_of_semaphore[CACHE_SLOTS];
	struct thread_state state_of_pthread[CACHE_SLOTS];
};

struct lock_reader *lock_reader_create(const struct python_runtime *runtime,
				       const struct memory *memory, struct python_reader *stacks)
{
	struct lock_reader *reader = xcalloc(1, sizeof *reader);
	reader->runtime = runtime;
	reader->stacks = stacks;
	reader->live = (struct python_memory){memory, &runtime->layout};
	reader->copied = (struct python_memory){&reader->snapshot.memory, &runtime->layout};
	return reader;
}

void lock_reader_destroy(struct lock_reader *reader)
{
	snapshot_deinit(&reader->snapshot);
	array_deinit(&reader->gil_prefetch);
	array_deinit(&reader->gil_holder_prefetch);
	array_deinit(&reader->owner_prefetch);
	array_deinit(&reader->chain.links);
	lock_names_deinit(&reader->names);
	free(reader);
}

typedef bool state_test(struct python_memory target, const struct thread_state *state,
			uint64_t value);

static bool has_pthread(struct python_memory target, const struct thread_state *state,
			uint64_t pthread)
{
	return state->pthread == pthread && tid_of_pthread(target, pthread) == state->tid;
}

static bool has_join_lock(struct python_memory target, const struct thread_state *state,
			  uint64_t reference)
{
	return python_read_word(target, state->address, target.layout->at.thread.join_lock) ==
		       reference &&
	       has_pthread(target, state, state->pthread);
}

/* From the oldest, since threads tend to be joined in the order of their start. */
static const struct thread_state *find_state(struct lock_reader *reader, state_test *test,
					     uint64_t value)
{
	for (int update = 0; update < 2; update++) {
		const struct state_table *table = python_reader_states(reader->stacks, update);
		array_for_each (entry, &table->interpreters)
			for (size_t i = entry->states.count; i-- > 0;)
				if (entry->states.items[i].tid &&
				    test(reader->live, &entry->states.items[i], value))
					return &entry->states.items[i];
	}
	return NULL;
}

static bool identify_gil(struct lock_reader *reader, uint64_t futex, struct runtime_lock *lock)
{
	if (!reader->runtime->layout.at.runtime.gil)
		snapshot_take(&reader->snapshot, &reader->gil_prefetch, reader->live.memory);
	uint64_t gil = gil_of_futex(reader->copied, reader->runtime->address, futex);
	if (gil)
		*lock = (struct runtime_lock){"GIL", gil, .is_global = true, .has_holder = true,
					      .never_gives_up = true};
	return gil != 0;
}

static bool identify_join(struct lock_reader *reader, state_test *test, uint64_t value,
			  struct runtime_lock *lock)
{
	const struct thread_state *state = value ? find_state(reader, test, value) : NULL;
	if (state)
		*lock = (struct runtime_lock){thread_kind, state->pthread, .has_holder = true,
					      .detail = (uint64_t)state->tid};
	return state != NULL;
}

static uint64_t find_by_semaphore(struct lock_reader *reader, struct python_memory target,
				  const struct futex_wait *wait)
{
	uint64_t *cached = &reader->lock_of_semaphore[wait->address % CACHE_SLOTS];
	if (lock_has_semaphore(target, *cached, wait->address))
		return *cached;
	if (!lock_may_be_semaphore(target, wait->address))
		return 0;
	return *cached = lock_find_by_semaphore(reader->live, wait);
}

/* Each new address would be a new name in the stream, so what serves one wait has none. */
static struct runtime_lock describe_plain_lock(struct python_memory target,
					       const struct frame_chain *chain, uint64_t object)
{
	uint64_t condition = lock_condition(target, chain, object);
	if (!condition)
		return (struct runtime_lock){.kind = "Lock", .address = object};
	return (struct runtime_lock){
		.kind = "Condition",
		.address = lock_condition_is_transient(target, chain) ? 0 : condition};
}

bool lock_reader_identify(struct lock_reader *reader, const struct futex_wait *wait,
			  struct runtime_lock *lock)
{
	if (identify_gil(reader, wait->address, lock))
		return true;
	struct python_memory target = python_reader_walk(reader->stacks, wait->tid, &reader->chain);
	uint64_t parked = lock_parking_address(target, wait);
	uint64_t object = parked ? parked - (uint64_t)target.layout->at.object_size
				 : find_by_semaphore(reader, target, wait);
	switch (lock_type_of(target, object)) {
	case LOCK_TYPE_NONE:
		if (!parked)
			return false;
		if (!identify_join(reader, has_pthread, lock_joined_pthread(target, parked), lock))
			*lock = (struct runtime_lock){.kind = "internal lock", .address = parked};
		return true;
	case LOCK_TYPE_LOCK:
		if (identify_join(reader, has_join_lock, lock_weak_reference(target, object), lock))
			return true;
		*lock = describe_plain_lock(target, &reader->chain, object);
		break;
	case LOCK_TYPE_RLOCK:
		*lock = (struct runtime_lock){"RLock", object, .has_holder = true};
		break;
	case LOCK_TYPE_QUEUE:
		*lock = (struct runtime_lock){.kind = "SimpleQueue", .address = object};
		break;
	}
	if (lock->address)
		lock_names_find(&reader->names, target, &reader->chain, lock);
	return true;
}

static pid_t gil_holder(struct lock_reader *reader, uint64_t gil)
{
	struct thread_state state;
	snapshot_take(&reader->snapshot, &reader->gil_holder_prefetch, reader->live.memory);
	return thread_state_read(&state, reader->copied, gil_holder_state(reader->copied, gil),
				 reader->runtime->leader)
		       ? state.tid
		       : 0;
}

/* An owner that has ended has no thread state, and so gives 0. */
static pid_t rlock_holder(struct lock_reader *reader, uint64_t rlock)
{
	snapshot_take(&reader->snapshot, &reader->owner_prefetch, reader->live.memory);
	uint64_t pthread = lock_rlock_owner(reader->copied, rlock);
	if (!pthread)
		return 0;
	struct thread_state *cached = &reader->state_of_pthread[pthread % CACHE_SLOTS];
	if (!has_pthread(reader->copied, cached, pthread)) {
		const struct thread_state *state = find_state(reader, has_pthread, pthread);
		*cached = state ? *state : (struct thread_state){0};
	}
	return cached->tid;
}

pid_t lock_reader_holder(struct lock_reader *reader, const struct runtime_lock *lock)
{
	if (!lock->has_holder)
		return 0;
	if (lock->kind == thread_kind)
		return (pid_t)lock->detail;
	return lock->is_global ? gil_holder(reader, lock->address)
			       : rlock_holder(reader, lock->address);
}
