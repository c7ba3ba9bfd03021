#include "record/source/locks.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"

#define KEPT_NSEC NSEC_PER_SEC
/* A shorter wait is not worth the search of all the machine's locks. */
#define LONG_WAIT_NSEC (20 * NSEC_PER_MSEC)

enum { SEARCH_PAUSE_FACTOR = 100 /* times what a search took */, MOST_CHECKED_WAITERS = 4 };

struct locks_source {
	struct source source;
	struct thread_part part;
	struct map by_key;
	contended_lock_list all;
	int64_t sweep_due_nsec;
	int64_t search_due_nsec;  /* of the recorded processes' descriptors */
	int64_t listing_due_nsec; /* of the machine's locks */
};

struct waiter {
	struct contended_lock *lock; /* or NULL */
	size_t index;		     /* among its waiters */
	bool times_out;
};

extern const struct source_ops locks_source;

struct locks_source *locks_source_of(const struct sampler *sampler)
{
	return (struct locks_source *)sampler_source(sampler, &locks_source);
}

const contended_lock_list *locks_list(const struct locks_source *locks)
{
	return &locks->all;
}

struct lock_context lock_context_of(const struct thread *thread, struct process_memory *memory)
{
	const struct program *program = &thread->process->program;
	*memory = process_memory_of(thread->files.tid);
	return (struct lock_context){&memory->memory, program->space, program->runtimes};
}

static uint64_t key_of(const struct process *process, const struct lock_identity *identity)
{
	const struct waited_lock *waited = &identity->waited;
	uint64_t words[] = {(uintptr_t)process, process->program.execs,
			    identity->is_file ? hash_bytes(&identity->file, sizeof identity->file)
					      : waited_lock_address(waited),
			    waited->of_runtime.kind ? (uintptr_t)waited->of_runtime.kind
						    : waited->futex.kind};
	return hash_bytes(words, sizeof words);
}

bool locks_recall(const struct locks_source *locks, const struct process *process,
		  struct waited_lock *lock)
{
	struct futex_lock candidates[FUTEX_CANDIDATES];
	futex_lock_candidates(lock->futex.address, candidates);
	for (size_t i = 0; i < COUNT_OF(candidates); i++) {
		struct lock_identity identity = {.waited.futex = candidates[i]};
		const struct contended_lock *known = locks_find(locks, key_of(process, &identity));
		if (known) {
			bool has_timeout = lock->futex.has_timeout;
			*lock = known->identity.waited;
			lock->futex.has_timeout = has_timeout;
			return true;
		}
	}
	return false;
}

void locks_leave(struct locks_source *locks, struct thread *thread)
{
	struct waiter *waiter = thread_part(thread, locks->part);
	struct contended_lock *lock = waiter->lock;
	if (!lock)
		return;
	struct waiter *last =
		thread_part(lock->waiters.items[lock->waiters.count - 1], locks->part);
	last->index = waiter->index;
	array_swap_remove(&lock->waiters, waiter->index);
	lock->departures++;
	waiter->lock = NULL;
}

void locks_join(struct locks_source *locks, struct thread *thread,
		const struct lock_identity *identity)
{
	locks_leave(locks, thread);
	uint64_t key = key_of(thread->process, identity);
	struct contended_lock *lock = map_get(&locks->by_key, key);
	if (!lock) {
		lock = xcalloc(1, sizeof *lock);
		*lock = (struct contended_lock){
			.process = thread->process, .history.waiting_slot = NO_SLOT, .key = key};
		map_put(&locks->by_key, key, lock);
		array_push(&locks->all, lock);
	}
	lock->identity = *identity;
	lock->joined_slot = locks->source.sampler->time.slot;
	*(struct waiter *)thread_part(thread, locks->part) = (struct waiter){
		lock, lock->waiters.count, waited_lock_times_out(&identity->waited)};
	array_push(&lock->waiters, thread);
}

struct contended_lock *locks_waited_by(const struct locks_source *locks,
				       const struct thread *thread)
{
	const struct thread_account *account = sampler_account(locks->source.sampler, thread);
	const struct raw_stack *stack = account->latest.activity.stack;
	const struct waiter *waiter = thread_part(thread, locks->part);
	bool waits = thread_account_waits(account) && !thread->is_gone;
	return waits && waiter->lock && stack && raw_stack_waits_on(stack) ? waiter->lock : NULL;
}

bool locks_wait_times_out(const struct locks_source *locks, const struct thread *waiter)
{
	return ((const struct waiter *)thread_part(waiter, locks->part))->times_out;
}

bool locks_has_woken_waiter(const struct locks_source *locks, const struct contended_lock *lock)
{
	const struct waited_lock *waited = &lock->identity.waited;
	if (!lock->identity.is_file && (!waited->of_runtime.kind || waited_lock_is_thread(waited)))
		return false;
	struct blocked_call call;
	for (size_t i = 0; i < MIN(lock->waiters.count, MOST_CHECKED_WAITERS); i++)
		if (thread_read_call(lock->waiters.items[i], &call) != THREAD_WAITING ||
		    !sampler_has_not_run(locks->source.sampler, lock->waiters.items[i]))
			return true;
	return false;
}

static bool is_due(const struct sampler *sampler, int64_t due_nsec)
{
	return sampler->config.tick_scope == TICK_SNAPSHOT || sampler->now_nsec >= due_nsec;
}

static int64_t due_after(int64_t start_nsec)
{
	return start_nsec + (kernel_now() - start_nsec) * SEARCH_PAUSE_FACTOR;
}

static int64_t long_wait_nsec(const struct sampler *sampler, const struct contended_lock *lock)
{
	return sampler->time.start_nsec + lock->joined_slot * sampler->time.interval_nsec +
	       LONG_WAIT_NSEC;
}

/* Of several shared locks, one whose holder waits in turn keeps the waiter longest. */
static pid_t choose_taker(const struct locks_source *locks, const file_holder_list *holders)
{
	array_for_each (holder, holders) {
		const struct thread *first =
			process_table_find_thread(&locks->source.sampler->table, holder->pid);
		if (first && locks_waited_by(locks, first))
			return holder->taker;
	}
	return holders->items[0].taker;
}

static bool has_pid(const pid_list *pids, pid_t wanted)
{
	array_for_each (pid, pids)
		if (*pid == wanted)
			return true;
	return false;
}

/* Children inherit an open file with its locks. Returns -1 unless one process is above the rest. */
static pid_t eldest_of(const struct process_table *table, const pid_list *sharers)
{
	pid_t eldest = 0;
	array_for_each (pid, sharers) {
		const struct process *process = process_table_find(table, *pid);
		if (!process || !has_pid(sharers, process->parent_pid))
			eldest = eldest ? -1 : *pid;
	}
	return eldest;
}

/* Sets `sharers`, and returns the one that stands for them; or 0 if there are none. */
static pid_t read_known_descriptors(const struct locks_source *locks, struct contended_lock *lock)
{
	const struct sampler *sampler = locks->source.sampler;
	AUTO_ARRAY file_holder_list holders =
		file_lock_holders_among(&lock->identity.file, &lock->descriptors,
					is_due(sampler, long_wait_nsec(sampler, lock)));
	lock->sharers.count = 0;
	if (holders.count == 0)
		return 0;
	pid_t taker = choose_taker(locks, &holders);
	array_for_each (holder, &holders)
		if (holder->taker == taker && !has_pid(&lock->sharers, holder->pid))
			array_push(&lock->sharers, holder->pid);
	return has_pid(&lock->sharers, taker) ? taker : eldest_of(&sampler->table, &lock->sharers);
}

static pid_t search_recorded_processes(struct locks_source *locks, struct contended_lock *lock)
{
	const struct sampler *sampler = locks->source.sampler;
	if (!is_due(sampler, locks->search_due_nsec))
		return 0;
	int64_t start_nsec = kernel_now();
	array_for_each (process, &sampler->table.processes)
		file_lock_find_descriptors(&lock->identity.file, (*process)->pid,
					   &lock->descriptors);
	locks->search_due_nsec = due_after(start_nsec);
	return read_known_descriptors(locks, lock);
}

/* The answer holds until a waiter leaves, since a release wakes one. */
static pid_t search_machine(struct locks_source *locks, struct contended_lock *lock)
{
	const struct sampler *sampler = locks->source.sampler;
	if (lock->listed_pid && lock->listed_departures == lock->departures)
		return lock->listed_pid;
	if (!is_due(sampler, MAX(locks->listing_due_nsec, long_wait_nsec(sampler, lock))))
		return 0;
	int64_t start_nsec = kernel_now();
	lock->listed_pid = file_lock_holder_of_any_process(&lock->identity.file);
	lock->listed_departures = lock->departures;
	if (lock->listed_pid)
		file_lock_find_descriptors(&lock->identity.file, lock->listed_pid,
					   &lock->descriptors);
	locks->listing_due_nsec = due_after(start_nsec);
	return lock->listed_pid;
}

static struct holder_reading read_file_holder(struct locks_source *locks,
					      struct contended_lock *lock)
{
	pid_t pid = read_known_descriptors(locks, lock);
	if (!pid && locks_has_woken_waiter(locks, lock))
		return (struct holder_reading){.kind = HOLDER_NONE};
	pid = pid ?: search_recorded_processes(locks, lock) ?: search_machine(locks, lock);
	if (pid <= 0)
		return (struct holder_reading){.kind = HOLDER_UNKNOWN};
	const struct process *process = process_table_find(&locks->source.sampler->table, pid);
	struct thread *only =
		process && process_thread_count(process) == 1 ? process_any_thread(process) : NULL;
	return (struct holder_reading){only	 ? HOLDER_THREAD
				       : process ? HOLDER_PROCESS
						 : HOLDER_UNRECORDED,
				       only, pid, only ? only->files.tid : 0, .has_sleepers = true};
}

struct contended_lock *locks_find(const struct locks_source *locks, uint64_t key)
{
	return map_get(&locks->by_key, key);
}

bool locks_may_be_held_by(const struct contended_lock *lock, const struct thread *thread)
{
	return thread->process == lock->process || lock->identity.is_file ||
	       lock->identity.waited.futex.is_shared;
}

bool locks_is_held_by(struct locks_source *locks, struct contended_lock *lock,
		      const struct thread *thread)
{
	if (!lock->identity.is_file)
		return locks_read_holder(locks, lock).thread == thread;
	return process_thread_count(thread->process) == 1 &&
	       read_known_descriptors(locks, lock) == thread->files.pid;
}

struct holder_reading locks_read_holder(struct locks_source *locks, struct contended_lock *lock)
{
	if (lock->identity.is_file)
		return read_file_holder(locks, lock);
	const struct thread *reader = process_any_thread(lock->process);
	struct process_memory memory;
	struct lock_context context =
		reader ? lock_context_of(reader, &memory) : (struct lock_context){0};
	if (!context.runtimes)
		return (struct holder_reading){.kind = HOLDER_NONE};
	struct lock_holder holder = waited_lock_holder(&lock->identity.waited, &context);
	if (!holder.owner.inner_tid)
		return (struct holder_reading){.kind = holder.owner.has_readers ? HOLDER_READERS
										: HOLDER_NONE};
	struct thread *thread =
		process_table_find_thread(&locks->source.sampler->table, holder.tid);
	if (thread && (thread->is_gone || !locks_may_be_held_by(lock, thread)))
		thread = NULL;
	return (struct holder_reading){thread ? HOLDER_THREAD : HOLDER_UNRECORDED, thread,
				       .tid = holder.tid ?: holder.owner.inner_tid,
				       .has_sleepers = holder.owner.has_sleepers};
}

static void remove_lock(struct locks_source *locks, size_t index)
{
	struct contended_lock *lock = map_remove(&locks->by_key, locks->all.items[index]->key);
	array_swap_remove(&locks->all, index);
	raw_stack_release(lock->history.running);
	array_deinit(&lock->waiters);
	array_deinit(&lock->descriptors);
	array_deinit(&lock->sharers);
	free(lock);
}

static void refresh(struct source *source, struct process *process)
{
	(void)process;
	struct locks_source *locks = (struct locks_source *)source;
	const struct sampler *sampler = source->sampler;
	if (sampler->now_nsec < locks->sweep_due_nsec)
		return;
	locks->sweep_due_nsec = sampler->now_nsec + KEPT_NSEC / 4;
	for (size_t i = locks->all.count; i-- > 0;) {
		const struct contended_lock *lock = locks->all.items[i];
		int64_t unused_slots =
			sampler->time.slot - MAX(lock->joined_slot, lock->history.visited_slot);
		if (lock->waiters.count == 0 &&
		    unused_slots * sampler->time.interval_nsec > KEPT_NSEC)
			remove_lock(locks, i);
	}
}

static void handle_event(struct source *source, const struct process_event *event)
{
	struct locks_source *locks = (struct locks_source *)source;
	if (event->kind == THREAD_REMOVED)
		locks_leave(locks, event->thread);
	for (size_t i = locks->all.count; event->kind == PROCESS_REMOVED && i-- > 0;)
		if (locks->all.items[i]->process == event->process)
			remove_lock(locks, i);
}

static void init(struct source *source)
{
	((struct locks_source *)source)->part =
		process_table_add_thread_part(&source->sampler->table, sizeof(struct waiter));
}

static void deinit(struct source *source)
{
	struct locks_source *locks = (struct locks_source *)source;
	map_deinit(&locks->by_key);
	array_deinit(&locks->all);
}

const struct source_ops locks_source = {
	.size = sizeof(struct locks_source),
	.init = init,
	.refresh = refresh,
	.handle_event = handle_event,
	.deinit = deinit,
};
