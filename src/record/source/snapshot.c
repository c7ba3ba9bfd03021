/* One sample of every thread, with who waits for whose mutex. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "record/process/thread_name.h"
#include "record/source/poll.h"
#include "record/stack/task_stacks.h"
#include "target/kernel.h"
#include "target/mutex.h"
#include "target/pid_namespace.h"

enum { ROUNDS = 20 };
#define ROUND_NSEC (50 * NSEC_PER_MSEC)

struct mutex_waiter {
	struct thread *thread;
	struct thread *owner; /* NULL if it has exited, or lives in another process */
	int64_t timeslices;   /* before the mutex was read */
	struct raw_lock_wait wait;
};

static bool lacks_stack(const struct sampler *sampler, const struct thread *thread)
{
	return !sampler_account(sampler, thread)->latest.activity.stack && !thread->is_gone;
}

/* Returns whether any thread still lacks a stack. */
static bool poll_remaining(struct sampler *sampler, struct process *process)
{
	array_for_each (thread, &process->active)
		if (lacks_stack(sampler, *thread))
			poll_thread(poll_source_of(sampler), *thread);
	sampler_release(sampler, kernel_now() + ROUND_NSEC);
	array_for_each (thread, &process->active)
		if (lacks_stack(sampler, *thread))
			return true;
	return false;
}

/* Returns false if the thread waits for no mutex. */
static bool read_waiter(struct sampler *sampler, struct thread *thread, struct tid_map *tids,
			struct mutex_waiter *waiter)
{
	struct schedstat before;
	struct blocked_call call;
	if (sampler_account(sampler, thread)->latest.activity.state != STATE_WAITING ||
	    !thread_read_schedstat(thread, &before) ||
	    thread_read_call(thread, &call) != THREAD_WAITING)
		return false;
	pid_t inner_tid = mutex_owner(thread->files.tid, &call);
	if (!inner_tid)
		return false;
	struct thread *owner =
		process_table_find_thread(&sampler->table, tid_map_outer_id(tids, inner_tid));
	struct raw_lock_wait wait = {.thread = thread_key(thread),
				     .owner_tid = owner ? owner->files.tid : inner_tid,
				     .address = call.arguments[0]};
	*waiter = (struct mutex_waiter){thread, owner, before.timeslices, wait};
	return true;
}

static bool has_not_run(const struct mutex_waiter *waiter)
{
	struct schedstat now;
	return thread_read_schedstat(waiter->thread, &now) && now.timeslices == waiter->timeslices;
}

/* The mutexes were read one after another, so a cycle is real only if nobody in it has run. */
static bool is_deadlocked(const struct map *by_thread, const struct mutex_waiter *start)
{
	const struct mutex_waiter *waiter = start;
	for (size_t steps = 0; waiter && steps < by_thread->count && has_not_run(waiter); steps++) {
		waiter = map_get(by_thread, (uintptr_t)waiter->owner);
		if (waiter == start)
			return true;
	}
	return false;
}

static void find_lock_waits(struct sampler *sampler, struct process *process)
{
	AUTO(tid_map_deinit) struct tid_map tids = {.pid = process->pid};
	AUTO_ARRAY ARRAY(struct mutex_waiter) waiters = {0};
	array_for_each (thread, &process->active) {
		struct mutex_waiter waiter;
		if (read_waiter(sampler, *thread, &tids, &waiter))
			array_push(&waiters, waiter);
	}
	AUTO(map_deinit) struct map by_thread = {0};
	array_for_each (waiter, &waiters)
		map_put(&by_thread, (uintptr_t)waiter->thread, waiter);
	array_for_each (waiter, &waiters) {
		waiter->wait.deadlocked = is_deadlocked(&by_thread, waiter);
		sample_buffer_add_lock_wait(&sampler->buffer, waiter->wait);
	}
}

static void list_tasks(struct sampler *sampler, struct process *process)
{
	struct runtime_set *runtimes = sampler_runtimes(sampler, process);
	AUTO(task_stacks_deinit)
	struct task_stacks stacks = {&sampler->buffer, sampler_latest_stack, .context = sampler};
	if (runtimes)
		task_stacks_list_all(&stacks, runtimes);
}

static void sample_process(struct sampler *sampler, struct process *process)
{
	/* The pauses give perf time to take a sample, or an exec time to finish. */
	for (int round = 0; round < ROUNDS && poll_remaining(sampler, process); round++)
		kernel_sleep_until(kernel_now() + round * NSEC_PER_MSEC);
	find_lock_waits(sampler, process);
	list_tasks(sampler, process);
	/* Names were first read before any runtime had been found. */
	if (process->program.runtimes)
		array_for_each (thread, &process->active)
			thread_name_read(*thread, &sampler->buffer);
}

static void tick(struct source *source, int64_t slots)
{
	(void)slots;
	array_for_each (process, &source->sampler->table.processes)
		sample_process(source->sampler, *process);
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->tick_scope == TICK_SNAPSHOT;
}

const struct source_ops snapshot_source = {
	.size = sizeof(struct source),
	.is_wanted = is_wanted,
	.tick = tick,
};
