/* One sample of every thread and every task, with who waits for whose lock. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "record/process/thread_name.h"
#include "record/process/title.h"
#include "record/source/poll.h"
#include "record/source/snapshot_locks.h"
#include "record/source/waits.h"
#include "record/stack/task_stacks.h"
#include "target/kernel.h"

enum { ROUNDS = 20, LOCK_ATTEMPTS = 8 };
#define ROUND_NSEC (50 * NSEC_PER_MSEC)

/* A wait that has ended, or whose name is in doubt, is read again. */
static bool needs_poll(const struct sampler *sampler, const struct thread *thread)
{
	const struct observation *latest = &sampler_account(sampler, thread)->latest;
	return !thread->is_gone && (!latest->activity.stack ||
				    (latest->activity.state == STATE_WAITING && !latest->stable));
}

/* Returns whether any thread still needs a poll. */
static bool poll_remaining(struct sampler *sampler, struct process *process)
{
	array_for_each (thread, &process->active)
		if (needs_poll(sampler, *thread))
			poll_thread(poll_source_of(sampler), *thread);
	sampler_release(sampler, kernel_now() + ROUND_NSEC);
	array_for_each (thread, &process->active)
		if (needs_poll(sampler, *thread))
			return true;
	return false;
}

/* The pauses give perf time to take a sample, or an exec time to finish. */
static void poll_process(struct sampler *sampler, struct process *process)
{
	for (int round = 0; round < ROUNDS && poll_remaining(sampler, process); round++)
		kernel_sleep_until(kernel_now() + round * NSEC_PER_MSEC);
}

static bool has_stale_wait(const struct sampler *sampler, const struct process *process)
{
	array_for_each (thread, &process->active)
		if (sampler_account(sampler, *thread)->latest.activity.stack &&
		    needs_poll(sampler, *thread))
			return true;
	return false;
}

/* A lock that is just changing hands shows neither what it is nor its holder. */
static void find_lock_waits(struct sampler *sampler)
{
	for (int attempt = 1;; attempt++) {
		bool is_last = attempt == LOCK_ATTEMPTS;
		if ((is_last || !waits_invalidate_doubtful_locks(waits_source_of(sampler))) &&
		    snapshot_add_lock_waits(sampler, is_last))
			return;
		array_for_each (process, &sampler->table.processes)
			if (has_stale_wait(sampler, *process))
				poll_process(sampler, *process);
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

static void tick(struct source *source, int64_t slots)
{
	(void)slots;
	struct sampler *sampler = source->sampler;
	array_for_each (process, &sampler->table.processes)
		poll_process(sampler, *process);
	find_lock_waits(sampler);
	array_for_each (process, &sampler->table.processes)
		snapshot_add_gil_holders(sampler, *process);
	array_for_each (process, &sampler->table.processes) {
		list_tasks(sampler, *process);
		title_read_start(*process, &sampler->buffer);
		/* Names were first read before any runtime had been found. */
		if ((*process)->program.runtimes)
			array_for_each (thread, &(*process)->active)
				thread_name_read(*thread, &sampler->buffer);
	}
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
