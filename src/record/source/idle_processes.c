#include "record/source/idle_processes.h"

#include "record/account/process_time.h"
#include "record/process/title.h"
#include "target/kernel.h"

enum {
	ALWAYS_ACTIVE = 16, /* with so few processes, even their shortest runs are looked for */
	TICKS_A_ROUND = 64, /* in which each idle process is checked once, if time allows */
	CLOCK_TIME_DIVISOR = 16, /* reading the clocks may take 1/16 of the time */
	CLOCKS_A_BATCH = 8,	 /* at a tick at least, and between two looks at the time */
};

struct idle_process {
	int64_t cpu_nsec; /* as it became idle */
	int64_t since_slot;
	int64_t checked_nsec;
	int64_t delay_slots; /* that it must wait, at least, before it counts as idle again */
};

void idle_processes_init(struct idle_processes *idle, struct idle_threads *threads)
{
	struct process_table *table = &threads->sampler->table;
	*idle = (struct idle_processes){
		.sampler = threads->sampler,
		.threads = threads,
		.part = process_table_add_process_part(table, sizeof(struct idle_process))};
}

void idle_processes_deinit(struct idle_processes *idle)
{
	array_deinit(&idle->candidates);
}

/* The least of its threads', or -1. */
static int64_t waited_slots(const struct sampler *sampler, const struct process *process)
{
	int64_t slots = process->active.count > 0 ? INT64_MAX : -1;
	for (size_t i = 0; i < process->active.count && slots >= 0; i++)
		slots = MIN(slots, idle_slots_of(sampler, process->active.items[i]));
	return slots;
}

void idle_processes_consider(struct idle_processes *idle, struct process *process)
{
	struct idle_process *state = process_part(process, idle->part);
	size_t count = idle->sampler->table.processes.count;
	if (count <= ALWAYS_ACTIVE || !process->has_cpu_clock || process->is_dropped ||
	    waited_slots(idle->sampler, process) <
		    MAX(idle_slots_at_first(count), state->delay_slots))
		return;

	/* The clock is read first, so it holds no run that the threads do not show. */
	state->cpu_nsec = process_read_cpu_nsec(process);
	sampler_refresh(idle->sampler, process);
	title_read_command(process, &idle->sampler->buffer);
	idle_threads_check_all(idle->threads, process);
	array_for_each (thread, &process->active)
		poll_thread(idle->threads->poll, *thread);
	process_table_recount(&idle->sampler->table, process);
	if (state->cpu_nsec >= 0 && waited_slots(idle->sampler, process) > 0)
		array_push(&idle->candidates, process);
}

void idle_processes_collect(struct idle_processes *idle)
{
	struct sampler *sampler = idle->sampler;
	array_for_each (candidate, &idle->candidates) {
		struct process *process = *candidate;
		struct idle_process *state = process_part(process, idle->part);
		state->since_slot = sampler->time.slot - waited_slots(sampler, process);
		state->checked_nsec = sampler->now_nsec;
		array_for_each (thread, &process->active)
			perf_close(idle->threads->perf, *thread);
		process_table_make_idle(&sampler->table, process);
	}
	idle->candidates.count = 0;
}

/*
 * Its threads waited until some time between two checks. That is noted at once, as the process may
 * be gone before they are polled.
 */
static void note_wait(struct sampler *sampler, const struct process *process,
		      const struct idle_process *state, int64_t cpu_nsec)
{
	int64_t until_nsec = state->checked_nsec + (sampler->now_nsec - state->checked_nsec) / 2;
	if (cpu_nsec >= 0)
		until_nsec = MIN(until_nsec, sampler->now_nsec - (cpu_nsec - state->cpu_nsec) -
						     KERNEL_TICK_NSEC);
	int64_t slot = slots_first_after(&sampler->time, until_nsec) - 1;
	for (size_t i = 0; i < process_thread_count(process); i++)
		thread_account_confirm(&sampler->time,
				       sampler_account(sampler, process_thread(process, i)), slot);
}

static void check(struct idle_processes *idle, struct process *process)
{
	struct sampler *sampler = idle->sampler;
	struct idle_process *state = process_part(process, idle->part);
	int64_t cpu_nsec = process_read_cpu_nsec(process);
	if (cpu_nsec == state->cpu_nsec) {
		state->checked_nsec = sampler->now_nsec;
		process_account_confirm(&sampler->time, sampler_process_account(sampler, process),
					sampler->now_nsec);
		return;
	}
	state->delay_slots = idle_slots_after_waking(&sampler->time, state->since_slot);
	note_wait(sampler, process, state, cpu_nsec);
	process_table_make_active(&sampler->table, process);
}

static void check_some(struct idle_processes *idle, size_t count, int64_t deadline_nsec)
{
	const process_list *list = &idle->sampler->table.idle;
	count = MIN(count, list->count);
	/* Downwards, so that a removal moves only a process that has had its turn. */
	for (size_t done = 1; done <= count; done++) {
		if (idle->next_index == 0 || idle->next_index > list->count)
			idle->next_index = list->count;
		check(idle, list->items[--idle->next_index]);
		if (done % CLOCKS_A_BATCH == 0 && kernel_now() >= deadline_nsec)
			return;
	}
}

void idle_processes_check(struct idle_processes *idle, int64_t slots)
{
	const struct sampler *sampler = idle->sampler;
	size_t count = sampler->table.idle.count;
	if (count > 0)
		check_some(idle, MAX(count / TICKS_A_ROUND, CLOCKS_A_BATCH) * (size_t)slots,
			   kernel_now() +
				   slots * sampler->config.interval_nsec / CLOCK_TIME_DIVISOR);
}

void idle_processes_check_all(struct idle_processes *idle)
{
	idle->next_index = 0;
	check_some(idle, SIZE_MAX, INT64_MAX);
}
