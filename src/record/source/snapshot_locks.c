#include "record/source/snapshot_locks.h"

#include "base/cleanup.h"
#include "record/account/deadlocks.h"
#include "record/source/locks.h"

enum { MOST_GILS = 64 };

struct lock_waiter {
	struct thread *thread;
	struct contended_lock *lock;
	struct holder_reading holder;
	bool is_current;
};

typedef ARRAY(struct lock_waiter) lock_waiter_list;

static bool is_global(const struct contended_lock *lock)
{
	return lock && lock->identity.waited.of_runtime.is_global;
}

static void read_holders(struct locks_source *locks, lock_waiter_list *waiters)
{
	array_for_each (lock, locks_list(locks)) {
		if ((*lock)->waiters.count == 0)
			continue;
		struct holder_reading holder = locks_read_holder(locks, *lock);
		array_for_each (thread, &(*lock)->waiters)
			if (locks_waited_by(locks, *thread))
				array_push(waiters,
					   (struct lock_waiter){*thread, *lock, holder, false});
	}
}

/* Such a waiter wakes every few milliseconds, to ask for the lock. */
static bool still_waits_for_global_lock(const struct lock_waiter *waiter)
{
	struct process_memory memory;
	struct lock_context context = lock_context_of(waiter->thread, &memory);
	struct blocked_call call;
	struct waited_lock lock;
	return waiter->holder.thread != waiter->thread &&
	       thread_read_call(waiter->thread, &call) == THREAD_WAITING &&
	       waited_lock_identify(&lock, &context, waiter->thread->files.tid, &call) &&
	       lock.of_runtime.is_global;
}

/* The locks were read one after another, so a cycle is real only if nobody in it has run. */
static bool check_waiters(struct sampler *sampler, lock_waiter_list *waiters)
{
	bool are_current = true;
	array_for_each (waiter, waiters)
		if (is_global(waiter->lock))
			waiter->is_current = still_waits_for_global_lock(waiter);
	array_for_each (waiter, waiters) {
		if (!is_global(waiter->lock))
			waiter->is_current = sampler_has_not_run(sampler, waiter->thread);
		waiter->is_current &= waiter->holder.kind != HOLDER_NONE;
		are_current &= waiter->is_current;
	}
	return are_current;
}

static void add_edge(wait_edge_list *edges, const struct thread *waiter, pid_t holder)
{
	array_push(edges, (struct wait_edge){.waiter = waiter->files.tid, .holder = holder});
}

/* Any thread that has the holder's open file can release a file's lock. */
static void add_edges(const struct sampler *sampler, const struct lock_waiter *waiter,
		      wait_edge_list *edges)
{
	size_t before = edges->count;
	array_for_each (pid, &waiter->lock->sharers) {
		const struct process *process = process_table_find(&sampler->table, *pid);
		if (!process)
			add_edge(edges, waiter->thread, *pid);
		for (size_t i = 0; process && i < process_thread_count(process); i++)
			if (process_thread(process, i) != waiter->thread)
				add_edge(edges, waiter->thread,
					 process_thread(process, i)->files.tid);
	}
	if (edges->count == before && waiter->holder.kind == HOLDER_THREAD)
		add_edge(edges, waiter->thread, waiter->holder.tid);
}

static struct map find_deadlocked(const struct sampler *sampler, const lock_waiter_list *waiters)
{
	AUTO_ARRAY wait_edge_list edges = {0};
	array_for_each (waiter, waiters)
		if (waiter->is_current)
			add_edges(sampler, waiter, &edges);
	mark_deadlocks(&edges);
	struct map deadlocked = {0};
	array_for_each (edge, &edges)
		if (edge->is_deadlocked)
			map_put(&deadlocked, (uint64_t)edge->waiter, (void *)sampler);
	return deadlocked;
}

static void add_wait(struct sampler *sampler, const struct lock_waiter *waiter, bool is_deadlocked)
{
	const struct holder_reading *holder = &waiter->holder;
	const struct lock_identity *lock = &waiter->lock->identity;
	pid_t pid = holder->thread ? holder->thread->files.pid : holder->pid;
	sample_buffer_add_lock_wait(
		&sampler->buffer,
		(struct raw_lock_wait){
			.thread = thread_key(waiter->thread),
			.owner_pid = pid == waiter->thread->files.pid && holder->tid ? 0 : pid,
			.owner_tid = holder->tid,
			.address = lock->is_file ? 0 : waited_lock_address(&lock->waited),
			.stack = sampler_account(sampler, waiter->thread)->latest.activity.stack,
			.deadlocked = is_deadlocked,
			.timed = locks_wait_times_out(locks_source_of(sampler), waiter->thread),
		});
}

bool snapshot_add_lock_waits(struct sampler *sampler, bool is_last_attempt)
{
	AUTO_ARRAY lock_waiter_list waiters = {0};
	read_holders(locks_source_of(sampler), &waiters);
	if (!check_waiters(sampler, &waiters) && !is_last_attempt) {
		array_for_each (waiter, &waiters)
			if (!waiter->is_current)
				thread_account_invalidate(sampler_account(sampler, waiter->thread));
		return false;
	}
	AUTO(map_deinit) struct map deadlocked = find_deadlocked(sampler, &waiters);
	array_for_each (waiter, &waiters)
		if (waiter->is_current && (waiter->holder.tid || waiter->holder.pid))
			add_wait(sampler, waiter,
				 map_get(&deadlocked, (uint64_t)waiter->thread->files.tid));
	return true;
}

/* Several holders are given in turn. One that has taken it since its stack was read is left out. */
void snapshot_add_gil_holders(struct sampler *sampler, struct process *process)
{
	struct runtime_set *runtimes = sampler_runtimes(sampler, process);
	AUTO(map_deinit) struct map seen = {0};
	for (pid_t tid; runtimes && seen.count < MOST_GILS &&
			runtime_set_gil(runtimes, &tid) == GIL_PRESENT;) {
		struct thread *thread = process_table_find_thread(&sampler->table, tid);
		if (!thread || map_get(&seen, (uint64_t)tid))
			return;
		map_put(&seen, (uint64_t)tid, thread);
		const struct raw_activity *latest =
			&sampler_account(sampler, thread)->latest.activity;
		if (latest->state == STATE_RUNNING || sampler_has_not_run(sampler, thread))
			sample_buffer_add_gil_holder(&sampler->buffer, thread_key(thread));
	}
}
