#include "record/tick.h"

#include "base/clock.h"
#include "record/census.h"
#include "record/discovery.h"
#include "record/ledger.h"
#include "record/parking.h"
#include "record/perf_feed.h"
#include "record/program.h"
#include "record/stops.h"
#include "record/visit.h"
#include "runtime/runtime_set.h"

#define LEAST_BUDGET_NSEC (200 * NSEC_PER_USEC)
#define REFRESH_NSEC (100 * NSEC_PER_MSEC)
#define IDLE_FEED_NSEC (5 * NSEC_PER_SEC)
#define SUSPENSION_NSEC (500 * NSEC_PER_MSEC)
#define GIL_PATIENCE_NSEC (2 * NSEC_PER_SEC)

static void visit(struct sampler *sampler, struct thread *thread)
{
	thread->visited_slot = sampler->slot;
	visit_thread(sampler, thread);
	/* A thread that was slow to stop must not wait for the end of the tick. */
	stops_collect(sampler, 0);
	census_check_name(sampler, thread);
}

static bool was_running(const struct thread *thread)
{
	return thread->activity.stack && thread->activity.state == STATE_RUNNING;
}

/* Returns how many there were. */
static size_t visit_running(struct sampler *sampler, struct process *process)
{
	size_t count = 0;
	array_for_each (thread, &process->active) {
		if (was_running(*thread)) {
			visit(sampler, *thread);
			count++;
		}
	}
	return count;
}

/* Those that the time does not reach come first at the next tick; the ledger covers the gap. */
static void visit_waiting(struct sampler *sampler, struct process *process, int64_t deadline_nsec)
{
	size_t count = process->active.count, first = process->active_turn;
	bool late = false;
	for (size_t i = 0; i < count; i++) {
		struct thread *thread = process->active.items[(first + i) % count];
		if (thread->visited_slot == sampler->slot)
			continue;
		late = late || kernel_now() >= deadline_nsec;
		if (late) {
			journal_add_stat(sampler->journal, STAT_VISITS_DEFERRED, 1);
		} else {
			visit(sampler, thread);
			process->active_turn = (first + i + 1) % count;
		}
	}
}

static void visit_all(struct sampler *sampler)
{
	size_t running = 0;
	array_for_each (process, &sampler->processes)
		running += visit_running(sampler, *process);
	sampler->running_threads = running;

	int64_t deadline = kernel_now() + MAX(sampler->interval_nsec / 2, LEAST_BUDGET_NSEC);
	size_t count = sampler->processes.count, first = sampler->process_turn;
	for (size_t i = 0; i < count; i++) {
		struct process *process = sampler->processes.items[(first + i) % count];
		if (kernel_now() < deadline)
			sampler->process_turn = (first + i + 1) % count;
		visit_waiting(sampler, process, deadline);
		parking_patrol(sampler, process, deadline);
		parking_park_idle(process);
	}
}

static struct thread *any_thread(const struct process *process)
{
	array_for_each (thread, &process->active)
		if (!(*thread)->gone)
			return *thread;
	return process->parked.count > 0 ? process->parked.items[0] : NULL;
}

static enum gil_state read_gil(struct sampler *sampler, struct process *process, pid_t *holder)
{
	struct thread *thread = any_thread(process);
	if (!thread || !program_prepare(sampler, thread))
		return GIL_UNKNOWN;
	enum gil_state gil = runtime_set_gil(process->python, holder);
	sampler->saw_gil |= gil == GIL_PRESENT;
	return gil;
}

bool tick_finds_gil(struct sampler *sampler)
{
	pid_t holder;
	array_for_each (process, &sampler->processes)
		read_gil(sampler, *process, &holder);
	return sampler->saw_gil;
}

static void visit_gil_holder(struct sampler *sampler, struct process *process, int64_t weight)
{
	pid_t holder = 0;
	enum gil_state gil = read_gil(sampler, process, &holder);
	if (gil == GIL_NONE && !sampler->saw_gil)
		diagnostics_fail(
			journal_diagnostics(sampler->journal), "no_gil",
			"process %d is a free-threaded Python and has no GIL; use --mode cpu",
			process->pid);

	struct thread *thread = map_get(&sampler->threads, (uint64_t)holder);
	if (thread) {
		thread->gil_slots += (uint64_t)weight;
		visit(sampler, thread);
	}
}

static void visit_gil_holders(struct sampler *sampler, int64_t weight)
{
	array_for_each (process, &sampler->processes)
		visit_gil_holder(sampler, *process, weight);
	if (!sampler->saw_gil && sampler->tick_nsec - sampler->start_nsec > GIL_PATIENCE_NSEC)
		diagnostics_notice(
			journal_diagnostics(sampler->journal), "no_gil_yet",
			"no Python interpreter has started yet, so --mode gil counts nothing");
}

void tick_run(struct sampler *sampler, int64_t weight)
{
	journal_add_stat(sampler->journal, STAT_TICKS, 1);
	journal_add_stat(sampler->journal, STAT_TICKS_MISSED, (uint64_t)weight - 1);
	/* After sprof was suspended, nothing says who held the GIL meanwhile. */
	if (sampler->settings->mode == MODE_GIL)
		visit_gil_holders(sampler, (weight - 1) * sampler->interval_nsec < SUSPENSION_NSEC
						   ? weight
						   : 1);
	else
		visit_all(sampler);
	census_prune(sampler);
}

/* Notices the end or the exec of threads that ticks look at rarely or never. */
static void call_roll(struct sampler *sampler, struct process *process)
{
	array_for_each (each, &process->active) {
		struct thread *thread = *each;
		struct schedstat unused;
		bool leads = thread->task.tid == process->pid;
		thread->gone |= leads ? task_read_state(&thread->task) == TASK_GONE
				      : !task_read_schedstat(&thread->task, &unused);
		census_check_name(sampler, thread);
	}
	struct thread *thread = any_thread(process);
	if (thread && !process->barrier)
		program_confirm(sampler, thread);
}

/* A leader read in the instant of its death can pass for a waiting thread, which never moves. */
static void check_leader(const struct sampler *sampler, const struct process *process)
{
	struct thread *leader = map_get(&sampler->threads, (uint64_t)process->pid);
	if (leader && leader->still)
		leader->gone |= task_read_state(&leader->task) == TASK_GONE;
}

static void refresh(struct sampler *sampler, struct process *process)
{
	check_leader(sampler, process);
	struct thread *thread = any_thread(process);
	int64_t start = kernel_now();
	discovery_recount(sampler, process);
	if (thread)
		program_refresh(sampler, thread);
	array_for_each (idle, &process->active)
		if ((sampler->slot - (*idle)->changed_slot) * sampler->interval_nsec >
		    IDLE_FEED_NSEC)
			perf_feed_close(*idle);
	/* With very many mappings, that was slow. */
	process->refresh_due_nsec = start + MAX(REFRESH_NSEC, (kernel_now() - start) * 100);
}

void tick_chores(struct sampler *sampler)
{
	enum mode mode = sampler->settings->mode;
	bool ticks_see_all =
		(mode == MODE_WALL || mode == MODE_CPU) && sampler->interval_nsec < REFRESH_NSEC;
	array_for_each (process, &sampler->processes) {
		if (!ticks_see_all)
			call_roll(sampler, *process);
		if (sampler->tick_nsec >= (*process)->refresh_due_nsec)
			refresh(sampler, *process);
		stops_collect(sampler, 0);
	}
	census_prune(sampler);
}
