#include "record/source/idle_threads.h"

#include "base/clock.h"
#include "record/process/thread_name.h"
#include "target/kernel.h"

enum {
	ALWAYS_ACTIVE = 4,	 /* so few threads cost less to poll than the clock does to read */
	FRUITLESS_POLLS = 2000,	 /* over all of a process's threads, before they count as idle */
	CLOCK_TIME_DIVISOR = 16, /* reading the clock may take 1/16 of the time */
};

#define LONGEST_DELAY_NSEC (2 * NSEC_PER_SEC)
/* With no idle threads, the clock only shows the time of threads that ended unobserved. */
#define SLOW_CLOCK_CHECK_NSEC (100 * NSEC_PER_MSEC)

struct idle_delay {
	int64_t slots; /* that this thread must wait, at least, before it counts as idle again */
};

struct idle_search {
	int64_t clock_due_nsec;
	size_t unsearched; /* the idle threads below this index */
	size_t next_index; /* of the idle thread that is polled in any case */
};

void idle_threads_init(struct idle_threads *idle, struct sampler *sampler)
{
	struct process_table *table = &sampler->table;
	*idle = (struct idle_threads){
		.sampler = sampler,
		.poll = poll_source_of(sampler),
		.perf = perf_source_of(sampler),
		.thread_part = process_table_add_thread_part(table, sizeof(struct idle_delay)),
		.process_part = process_table_add_process_part(table, sizeof(struct idle_search)),
	};
}

void idle_threads_collect(struct idle_threads *idle, struct process *process)
{
	if (!process->has_cpu_clock || process->active.count <= ALWAYS_ACTIVE)
		return;
	int64_t usual_slots = FRUITLESS_POLLS / (int64_t)process->active.count + 1;
	for (size_t i = process->active.count; i-- > 0 && process->active.count > ALWAYS_ACTIVE;) {
		struct thread *thread = process->active.items[i];
		const struct thread_account *account = sampler_account(idle->sampler, thread);
		const struct idle_delay *delay = thread_part(thread, idle->thread_part);
		if (thread->is_gone || !account->latest.stable ||
		    account->latest.activity.state != STATE_WAITING ||
		    account->seen_slot - account->changed_slot < MAX(usual_slots, delay->slots))
			continue;
		process_make_idle(process, i);
		perf_close(idle->perf, thread);
	}
}

static void poll_idle_thread(struct idle_threads *idle, struct process *process, size_t index)
{
	struct sampler *sampler = idle->sampler;
	struct time_accounting *time = &sampler->time;
	struct thread *thread = process->idle.items[index];
	struct thread_account *account = sampler_account(sampler, thread);
	int64_t idle_since = account->changed_slot;
	poll_thread(idle->poll, thread);
	thread_name_check(thread, &sampler->buffer, sampler->now_nsec);
	if (account->latest.stable && account->changed_slot == idle_since && !thread->is_gone)
		return;

	if (thread->is_gone)
		thread_account_confirm(time, account, time->slot - 1);
	/* A thread that wakes regularly stays active, or its short runs would never be sampled. */
	struct idle_delay *delay = thread_part(thread, idle->thread_part);
	int64_t slots = 2 * (time->slot - idle_since);
	delay->slots = slots <= LONGEST_DELAY_NSEC / time->interval_nsec ? slots : 0;

	struct idle_search *search = process_part(process, idle->process_part);
	search->unsearched -= index < search->unsearched;
	process_make_active(process, index);
}

/* The clock is read before the threads, so what they leave unexplained is never too much. */
static void start_search(struct idle_threads *idle, struct process *process)
{
	struct process_account *account = sampler_process_account(idle->sampler, process);
	struct idle_search *search = process_part(process, idle->process_part);
	struct schedstat unused;
	int64_t cpu_nsec = process_read_cpu_nsec(process);
	for (size_t i = 0; cpu_nsec > account->explained_nsec && i < process->active.count; i++)
		sampler_read_schedstat(idle->sampler, process->active.items[i], &unused);
	/* Without a clock the process is gone. The search then finds that for each idle thread. */
	process_account_compare(account, cpu_nsec < 0 ? account->explained_nsec + 1 : cpu_nsec);
	search->unsearched = process->idle.count;
}

/* The threads that became idle last are the likeliest to have woken. */
static void continue_search(struct idle_threads *idle, struct process *process,
			    int64_t deadline_nsec)
{
	struct process_account *account = sampler_process_account(idle->sampler, process);
	struct idle_search *search = process_part(process, idle->process_part);
	while (account->unexplained_nsec > 0 && search->unsearched > 0) {
		poll_idle_thread(idle, process, --search->unsearched);
		if (kernel_now() >= deadline_nsec)
			return;
	}
	process_account_write_off(&idle->sampler->time, account);
}

void idle_threads_check(struct idle_threads *idle, struct process *process, int64_t deadline_nsec)
{
	const struct sampler *sampler = idle->sampler;
	struct idle_search *search = process_part(process, idle->process_part);
	if (!process->has_cpu_clock ||
	    (process->idle.count == 0 && sampler->config.weighting != WEIGH_CPU_TIME))
		return;
	if (sampler_process_account(sampler, process)->unexplained_nsec <= 0 &&
	    sampler->now_nsec >= search->clock_due_nsec) {
		int64_t start = kernel_now();
		start_search(idle, process);
		int64_t pause_nsec = (kernel_now() - start) * CLOCK_TIME_DIVISOR;
		search->clock_due_nsec =
			start + (process->idle.count > 0 ? pause_nsec : SLOW_CLOCK_CHECK_NSEC);
	}
	continue_search(idle, process, deadline_nsec);

	/* One more in turn, to catch new names and whatever the clock is too coarse to show. */
	if (process->idle.count > 0)
		poll_idle_thread(idle, process, search->next_index++ % process->idle.count);
}

void idle_threads_check_all(struct idle_threads *idle, struct process *process)
{
	if (!process->has_cpu_clock)
		return;
	start_search(idle, process);
	continue_search(idle, process, INT64_MAX);
}
