#include "record/periodic.h"

#include "base/clock.h"
#include "record/process/thread_name.h"
#include "target/kernel.h"

#define REFRESH_NSEC (100 * NSEC_PER_MSEC)

enum { REFRESH_TIME_DIVISOR = 100 }; /* refreshing a process may take 1% of the time */

struct refresh_timer {
	int64_t due_nsec;
};

void periodic_work_init(struct periodic_work *work, struct sampler *sampler)
{
	*work = (struct periodic_work){
		sampler,
		process_table_add_process_part(&sampler->table, sizeof(struct refresh_timer))};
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

static void refresh(struct sampler *sampler, struct process *process, struct refresh_timer *timer)
{
	sampler_refresh(sampler, process);
	struct thread *thread = process_any_thread(process);
	int64_t start = kernel_now();
	process_table_recount(&sampler->table, process);
	if (thread)
		program_refresh(&sampler->table.programs, thread);
	timer->due_nsec = start + MAX(REFRESH_NSEC, (kernel_now() - start) * REFRESH_TIME_DIVISOR);
}

void periodic_work_run(struct periodic_work *work)
{
	struct sampler *sampler = work->sampler;
	bool ticks_see_all = sampler->config.tick_scope == TICK_ALL_THREADS &&
			     sampler->config.interval_nsec < REFRESH_NSEC;
	sampler_handle_events(sampler);
	array_for_each (process, &sampler->table.processes) {
		struct refresh_timer *timer = process_part(*process, work->part);
		if (!ticks_see_all)
			check_alive(sampler, *process);
		if (sampler->now_nsec >= timer->due_nsec)
			refresh(sampler, *process, timer);
		sampler_release(sampler, 0);
	}
	sampler_prune(sampler);
}
