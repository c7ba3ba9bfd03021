#include "record/periodic.h"

#include "base/clock.h"
#include "record/process/thread_name.h"
#include "record/process/title.h"
#include "target/kernel.h"

#define REFRESH_NSEC (100 * NSEC_PER_MSEC)

/* For a process that has not run since. */
#define QUIET_REFRESH_NSEC NSEC_PER_SEC
/* The processes that this does not reach come first the next time. */
#define BUDGET_NSEC (2 * NSEC_PER_MSEC)

enum {
	SLOW_REFRESH_SLOTS = 100,
	REFRESH_TIME_DIVISOR = 100, /* refreshing a process may take 1% of the time */
};

struct refresh_timer {
	int64_t due_nsec;
	int64_t refreshed_nsec;
	int64_t cpu_nsec; /* of the process, then */
};

void periodic_work_init(struct periodic_work *work, struct sampler *sampler)
{
	*work = (struct periodic_work){.sampler = sampler,
				       .part = process_table_add_process_part(
					       &sampler->table, sizeof(struct refresh_timer))};
}

/* Notices the end or the exec of threads that ticks poll rarely or never. */
static void check_alive(struct sampler *sampler, struct process *process)
{
	array_for_each (thread, &process->active) {
		/* A leader that has exited keeps its schedstat, so only its state tells. */
		struct schedstat unused;
		if ((*thread)->files.tid == process->pid)
			thread_read_state(*thread);
		else
			thread_read_schedstat(*thread, &unused);
		thread_name_check(*thread, &sampler->buffer, sampler->now_nsec);
	}
	struct thread *thread = process_any_thread(process);
	if (thread && !process->program.unreadable)
		sampler_confirm(sampler, thread);
}

/* A recording of many processes at a low rate is meant to be left on. */
static int64_t refresh_gap_nsec(const struct sampler *sampler)
{
	int64_t slow_nsec =
		MIN(SLOW_REFRESH_SLOTS * sampler->config.interval_nsec, QUIET_REFRESH_NSEC);
	return MAX(REFRESH_NSEC, sampler->table.idle.count > 0 ? slow_nsec : 0);
}

static void refresh(struct sampler *sampler, struct process *process, struct refresh_timer *timer)
{
	int64_t start = kernel_now(), cpu_nsec = process_read_cpu_nsec(process);
	if (cpu_nsec == timer->cpu_nsec && start - timer->refreshed_nsec < QUIET_REFRESH_NSEC) {
		timer->due_nsec = start + refresh_gap_nsec(sampler);
		return;
	}
	timer->cpu_nsec = cpu_nsec;
	timer->refreshed_nsec = start;
	sampler_refresh(sampler, process);
	struct thread *thread = process_any_thread(process);
	title_check(process, &sampler->buffer, sampler->now_nsec);
	process_table_recount(&sampler->table, process);
	if (thread)
		program_refresh(&sampler->table.programs, thread);
	timer->due_nsec = start + MAX(refresh_gap_nsec(sampler),
				      (kernel_now() - start) * REFRESH_TIME_DIVISOR);
}

void periodic_work_run(struct periodic_work *work)
{
	struct sampler *sampler = work->sampler;
	bool ticks_see_all = sampler->config.tick_scope == TICK_ALL_THREADS &&
			     sampler->config.interval_nsec < REFRESH_NSEC;
	sampler_handle_events(sampler);
	const process_list *active = &sampler->table.active;
	int64_t deadline_nsec = kernel_now() + BUDGET_NSEC;
	bool has_time = true;
	for (size_t i = 0, count = active->count, first = work->next_process; i < count; i++) {
		struct process *process = active->items[(first + i) % count];
		struct refresh_timer *timer = process_part(process, work->part);
		if (!ticks_see_all)
			check_alive(sampler, process);
		/* Many a new process has ended by the next time. */
		if (!timer->due_nsec && process->pid != sampler->config.target_pid)
			timer->due_nsec = sampler->now_nsec + 1;
		if (has_time && sampler->now_nsec >= timer->due_nsec) {
			refresh(sampler, process, timer);
			work->next_process = (first + i + 1) % count;
			has_time = kernel_now() < deadline_nsec;
		} else if (ticks_see_all) {
			continue;
		}
		sampler_release(sampler, 0);
	}
	sampler_prune(sampler);
}
