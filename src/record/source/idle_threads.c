#include "record/source/idle_threads.h"

#include "base/clock.h"
#include "record/account/process_time.h"
#include "record/process/thread_name.h"
#include "target/kernel.h"

enum {
	ALWAYS_ACTIVE = 4,	 /* so few threads cost less to poll than the clock does to read */
	FRUITLESS_POLLS = 2000,	 /* over all threads or processes, before they count as idle */
	CLOCK_TIME_DIVISOR = 16, /* reading the clock may take 1/16 of the time */
};

#define LONGEST_DELAY_NSEC (2 * NSEC_PER_SEC)
/* With no idle threads, the clock only shows the time of threads that ended unobserved. */
#define SLOW_CLOCK_CHECK_NSEC (100 * NSEC_PER_MSEC)

struct idle_delay {
	int64_t slots; /* that this thread must wait, at least, before it counts as idle again */
};

struct idle_search {
	int64_t clock_read_nsec;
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

int64_t idle_slots_of(const struct sampler *sampler, const struct thread *thread)
{
	const struct thread_account *account = sampler_account(sampler, thread);
	bool waits = !thread->is_gone && thread_account_waits(account);
	return waits ? account->seen_slot - account->changed_slot : -1;
}

int64_t idle_slots_at_first(size_t count)
{
	return FRUITLESS_POLLS / (int64_t)count + 1;
}

/* What wakes regularly stays active, or its short runs would never be sampled. */
int64_t idle_slots_after_waking(const struct time_accounting *time, int64_t since_slot)
{
	int64_t slots = 2 * (time->slot - since_slot);
	return slots <= LONGEST_DELAY_NSEC / time->interval_nsec ? slots : 0;
}

void idle_threads_collect(struct idle_threads *idle, struct process *process)
{
	if (!process->has_cpu_clock || process->active.count <= ALWAYS_ACTIVE)
		return;
	int64_t usual_slots = idle_slots_at_first(process->active.count);
	for (size_t i = process->active.count; i-- > 0 && process->active.count > ALWAYS_ACTIVE;) {
		struct thread *thread = process->active.items[i];
		const struct idle_delay *delay = thread_part(thread, idle->thread_part);
		if (idle_slots_of(idle->sampler, thread) < MAX(usual_slots, delay->slots))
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
	struct idle_delay *delay = thread_part(thread, idle->thread_part);
	delay->slots = idle_slots_after_waking(time, idle_since);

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
	search->clock_read_nsec = idle->sampler->now_nsec;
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
	process_account_confirm(&idle->sampler->time, account, search->clock_read_nsec);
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
