#include "record/dump.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/census.h"
#include "record/stops.h"
#include "record/visit.h"
#include "target/mutex.h"
#include "target/pid_namespace.h"
#include "target/procfs.h"

enum { ROUNDS = 20 };
#define ROUND_NSEC (50 * NSEC_PER_MSEC)

/* Returns whether any thread still lacks a stack. */
static bool visit_unseen(struct sampler *sampler, struct process *process)
{
	bool lacking = false;
	array_for_each (thread, &process->active)
		if (!(*thread)->activity.stack)
			visit_thread(sampler, *thread);
	stops_collect(sampler, kernel_now() + ROUND_NSEC);
	array_for_each (thread, &process->active)
		lacking |= !(*thread)->activity.stack && !(*thread)->gone;
	return lacking;
}

/* A mutex holds its owner's id as the process itself knows it. */
static struct thread *find_by_inner_tid(struct sampler *sampler, const struct process *process,
					struct map *by_inner_tid, pid_t inner_tid)
{
	if (by_inner_tid->count == 0 && pid_namespace_inner_id(process->pid) != process->pid)
		array_for_each (thread, &process->active)
			map_put(by_inner_tid, (uint64_t)pid_namespace_inner_id((*thread)->task.tid),
				*thread);
	return map_get(by_inner_tid->count > 0 ? by_inner_tid : &sampler->threads,
		       (uint64_t)inner_tid);
}

static bool has_not_moved(struct thread *thread)
{
	struct schedstat now;
	return task_read_schedstat(&thread->task, &now) && now.turns == thread->schedstat.turns;
}

/* The locks were read one after another, so a cycle is real only if nobody in it has run. */
static bool is_deadlocked(const struct map *owners, struct thread *start)
{
	struct thread *thread = start;
	for (size_t steps = 0; thread && steps < owners->count && has_not_moved(thread); steps++) {
		thread = map_get(owners, thread->id);
		if (thread == start)
			return true;
	}
	return false;
}

static void find_locks(struct sampler *sampler, struct process *process)
{
	struct window *window = journal_window(sampler->journal);
	AUTO(map_deinit) struct map owners = {0}, by_inner_tid = {0};
	AUTO_ARRAY thread_list waiters = {0};
	size_t first = window->locks.count;

	array_for_each (each, &process->active) {
		struct thread *thread = *each;
		struct task_call call;
		if (thread->activity.state != STATE_WAITING ||
		    !task_read_schedstat(&thread->task, &thread->schedstat) ||
		    task_read_call(&thread->task, &call) != TASK_WAITING)
			continue;
		pid_t inner_tid = mutex_owner(thread->task.tid, &call);
		if (!inner_tid)
			continue;
		/* An owner that is not found has exited, or lives in another process. */
		struct thread *owner =
			find_by_inner_tid(sampler, process, &by_inner_tid, inner_tid);
		if (owner)
			map_put(&owners, thread->id, owner);
		array_push(&waiters, thread);
		array_push(&window->locks,
			   (struct lock_wait){thread->id, owner ? owner->task.tid : inner_tid,
					      call.arguments[0], false});
	}
	for (size_t i = 0; i < waiters.count; i++)
		window->locks.items[first + i].deadlocked =
			is_deadlocked(&owners, waiters.items[i]);
}

static void rename_now(struct sampler *sampler, struct thread *thread)
{
	thread->name_due_nsec = 0;
	if (thread->process->python)
		census_check_name(sampler, thread);
}

void dump_threads(struct sampler *sampler)
{
	journal_add_stat(sampler->journal, STAT_TICKS, 1);
	array_for_each (process, &sampler->processes) {
		for (int round = 0; round < ROUNDS && visit_unseen(sampler, *process); round++) {
			/* Time for perf to take a sample, or for an exec to finish. */
			kernel_sleep_until(kernel_now() + round * NSEC_PER_MSEC);
		}
		find_locks(sampler, *process);
	}
	census_for_each(sampler, rename_now);
}
