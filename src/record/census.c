#include "record/census.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "record/heap_tracker.h"
#include "record/ledger.h"
#include "record/perf_feed.h"
#include "record/program.h"
#include "record/rss_suspects.h"
#include "record/rss_tracker.h"
#include "runtime/runtime_set.h"
#include "target/births.h"

#include <string.h>

enum { STAT_STATE_FIELD = 3, STAT_THREADS_FIELD = 20 };

#define LONGEST_NAME_GAP_NSEC (NSEC_PER_SEC / 2)

/* Most threads are named just after they start, so the gap between checks grows with age. */
void census_check_name(struct sampler *sampler, struct thread *thread)
{
	int64_t now = sampler->tick_nsec;
	if (now < thread->name_due_nsec || thread->gone)
		return;
	thread->name_due_nsec = now + MIN(now - thread->found_nsec, LONGEST_NAME_GAP_NSEC);

	struct process *process = thread->process;
	AUTO_FREE char *python =
		process->python ? runtime_set_thread_name(process->python, thread->task.tid) : NULL;
	/* A thread gives up its Python name just before it ends. */
	if (!python && thread->has_python_name && process->python &&
	    runtime_set_found(process->python))
		return;
	thread->has_python_name = python != NULL;
	AUTO_FREE char *name = python ? xstrdup(python) : task_read_name(&thread->task);
	if (!name || (thread->name && strcmp(name, thread->name) == 0))
		return;
	free(thread->name);
	thread->name = TAKE(name);
	thread->id = journal_thread(sampler->journal, process->pid, thread->task.tid, thread->name);
}

struct thread *census_thread(struct sampler *sampler, struct process *process, pid_t tid)
{
	struct thread *thread = map_get(&sampler->threads, (uint64_t)tid);
	if (thread && thread->process == process)
		return thread;

	thread = xcalloc(1, sizeof *thread);
	thread->process = process;
	thread->visited_slot = -1;
	thread->found_nsec = sampler->tick_nsec;
	task_init(&thread->task, process->pid, tid, &sampler->fds);
	map_put(&sampler->threads, (uint64_t)tid, thread);
	array_push(&process->active, thread);

	struct schedstat first = {0};
	thread->gone = !task_read_schedstat(&thread->task, &first);
	/* A leader that turns up in a known program is an older thread that has called exec. */
	ledger_open(sampler, thread, &first,
		    sampler->started && !(tid == process->pid && process->space));
	census_check_name(sampler, thread);
	if (!thread->name) {
		thread->name = xstrdup("");
		thread->id = journal_thread(sampler->journal, process->pid, tid, thread->name);
	}
	/* One that was there all along needs just one more look, for a Python name. */
	if (!sampler->started)
		thread->found_nsec -= LONGEST_NAME_GAP_NSEC;
	return thread;
}

void census_list_threads(struct sampler *sampler, struct process *process)
{
	AUTO_ARRAY pid_list tids = {0};
	procfs_list(&tids, "%d/task", process->pid);
	array_for_each (tid, &tids) {
		/* A leader that has exited stays listed until the whole process has. */
		struct task leader = {.pid = process->pid, .tid = process->pid};
		if (*tid != process->pid || task_read_state(&leader) != TASK_GONE)
			census_thread(sampler, process, *tid);
	}
}

struct process *census_find_process(const struct sampler *sampler, pid_t pid)
{
	array_for_each (process, &sampler->processes)
		if ((*process)->pid == pid)
			return *process;
	return NULL;
}

struct process *census_process(struct sampler *sampler, pid_t pid)
{
	struct birth birth;
	struct process *process = census_find_process(sampler, pid);
	if (process || !birth_describe(pid, &birth))
		return process;

	process = xcalloc(1, sizeof *process);
	process->pid = pid;
	process->parent_pid = birth.parent_pid;
	process->unpaid_cpu_nsec =
		(int64_t)random_below(&sampler->random, (uint64_t)sampler->interval_nsec);
	process->has_clock = kernel_process_clock(pid, &process->clock);
	if (process->has_clock && !sampler->started)
		process->explained_nsec = kernel_clock_nsec(process->clock);
	array_push(&sampler->processes, process);

	census_list_threads(sampler, process);
	pid_t live_tid = process->active.count > 0 ? process->active.items[0]->task.tid : pid;
	program_define(sampler, process, live_tid, true);
	return process;
}

static void remove_thread(struct sampler *sampler, struct thread *thread)
{
	if (sampler->rss)
		rss_suspects_forget_thread(thread);
	if (map_get(&sampler->threads, (uint64_t)thread->task.tid) == thread)
		map_remove(&sampler->threads, (uint64_t)thread->task.tid);
	perf_feed_close(thread);
	task_deinit(&thread->task);
	free(thread->name);
	free(thread);
}

static void remove_process(struct sampler *sampler, struct process *process, bool ended)
{
	if (sampler->heap && ended)
		heap_tracker_process_ended(sampler->heap, process);
	array_for_each (thread, &process->active)
		remove_thread(sampler, *thread);
	array_for_each (thread, &process->parked)
		remove_thread(sampler, *thread);
	if (sampler->rss)
		rss_tracker_forget_process(sampler->rss, process, ended);
	array_deinit(&process->active);
	array_deinit(&process->parked);
	word_list_deinit(&process->command);
	program_deinit(process);
	free(process);
}

/* Having no thread in sight is not enough: during an exec, ids change hands. */
bool census_has_ended(pid_t pid)
{
	AUTO_FREE char *stat = procfs_read(NULL, "%d/stat", pid);
	const char *state = stat ? procfs_stat_field(stat, STAT_STATE_FIELD) : NULL;
	const char *threads = stat ? procfs_stat_field(stat, STAT_THREADS_FIELD) : NULL;
	if (!state || !threads)
		return true;
	return (*state == 'Z' || *state == 'X') && strtol(threads, NULL, 10) <= 1;
}

/* Returns false if the process has ended. */
static bool prune_threads(struct sampler *sampler, struct process *process)
{
	for (size_t i = process->active.count; i-- > 0;) {
		struct thread *thread = process->active.items[i];
		if (!thread->gone)
			continue;
		ledger_close(sampler, thread);
		array_swap_remove(&process->active, i);
		remove_thread(sampler, thread);
	}
	if (process->active.count + process->parked.count > 0)
		return true;
	if (!census_has_ended(process->pid)) {
		census_list_threads(sampler, process);
		return true;
	}
	/* Until its parent collects it, its clock still tells how much time was not seen. */
	int64_t total_nsec = process->has_clock ? kernel_clock_nsec(process->clock) : -1;
	if (total_nsec > process->explained_nsec)
		ledger_pay_departed(sampler, process, total_nsec - process->explained_nsec);
	return false;
}

void census_prune(struct sampler *sampler)
{
	for (size_t i = sampler->processes.count; i-- > 0;) {
		struct process *process = sampler->processes.items[i];
		if (prune_threads(sampler, process))
			continue;
		remove_process(sampler, process, true);
		array_swap_remove(&sampler->processes, i);
	}
}

void census_clear(struct sampler *sampler)
{
	array_for_each (process, &sampler->processes)
		remove_process(sampler, *process, false);
	array_deinit(&sampler->processes);
	map_deinit(&sampler->threads);
}

void census_for_each(struct sampler *sampler, void (*action)(struct sampler *, struct thread *))
{
	array_for_each (process, &sampler->processes) {
		array_for_each (thread, &(*process)->active)
			action(sampler, *thread);
		array_for_each (thread, &(*process)->parked)
			action(sampler, *thread);
	}
}

static void carry_threads(struct sampler *sampler, thread_list *threads, const struct batch *last)
{
	struct journal *journal = sampler->journal;
	array_for_each (each, threads) {
		struct thread *thread = *each;
		thread->id =
			journal_thread(journal, thread->task.pid, thread->task.tid, thread->name);
		thread->activity.stack = journal_carry_trace(journal, last, thread->activity.stack);
		thread->activity.syscall =
			journal_carry_word(journal, last, thread->activity.syscall);
		thread->last_running = journal_carry_trace(journal, last, thread->last_running);
		if (thread->perf)
			perf_feed_carry(sampler, thread->perf, last);
	}
}

void census_carry(struct sampler *sampler, const struct batch *last)
{
	array_for_each (process, &sampler->processes) {
		program_define(sampler, *process, (*process)->pid, true);
		carry_threads(sampler, &(*process)->active, last);
		carry_threads(sampler, &(*process)->parked, last);
	}
}
