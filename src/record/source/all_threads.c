/* Polls every thread at each tick: the running ones first, then the others as time allows. */
#include "base/clock.h"
#include "record/source/idle_threads.h"
#include "record/source/stop.h"
#include "target/kernel.h"

#define LEAST_BUDGET_NSEC (200 * NSEC_PER_USEC)

struct all_threads_source {
	struct source source;
	struct poll_source *poll;
	struct stop_source *stops;
	struct idle_threads idle;
	struct thread_part thread_part;
	struct process_part process_part;
	uint64_t ticks;
	size_t next_process;
};

struct last_poll {
	uint64_t tick;
};

struct poll_order {
	size_t next_thread;
};

static void poll_once(struct all_threads_source *all, struct thread *thread)
{
	struct last_poll *last = thread_part(thread, all->thread_part);
	last->tick = all->ticks;
	poll_thread_in_tick(all->poll, thread);
}

/* Returns how many there were. */
static size_t poll_running(struct all_threads_source *all, struct process *process)
{
	size_t count = 0;
	array_for_each (thread, &process->active) {
		const struct raw_activity *latest =
			&sampler_account(all->source.sampler, *thread)->latest.activity;
		if (latest->stack && latest->state == STATE_RUNNING) {
			poll_once(all, *thread);
			count++;
		}
	}
	return count;
}

/* Those that the time does not reach come first at the next tick; accounting covers the gap. */
static void poll_waiting(struct all_threads_source *all, struct process *process,
			 int64_t deadline_nsec)
{
	struct poll_order *order = process_part(process, all->process_part);
	size_t count = process->active.count, first = order->next_thread;
	bool late = false;
	for (size_t i = 0; i < count; i++) {
		struct thread *thread = process->active.items[(first + i) % count];
		const struct last_poll *last = thread_part(thread, all->thread_part);
		if (last->tick == all->ticks)
			continue;
		late = late || kernel_now() >= deadline_nsec;
		if (late) {
			sampler_count(all->source.sampler, STAT_VISITS_DEFERRED, 1);
		} else {
			poll_once(all, thread);
			order->next_thread = (first + i + 1) % count;
		}
	}
}

static void tick(struct source *source, int64_t slots)
{
	(void)slots;
	struct all_threads_source *all = (struct all_threads_source *)source;
	const struct sampler *sampler = source->sampler;
	size_t running = 0;
	all->ticks++;
	array_for_each (process, &sampler->table.processes)
		running += poll_running(all, *process);
	stop_set_running_threads(all->stops, running);

	int64_t deadline = kernel_now() + MAX(sampler->config.interval_nsec / 2, LEAST_BUDGET_NSEC);
	size_t count = sampler->table.processes.count, first = all->next_process;
	for (size_t i = 0; i < count; i++) {
		struct process *process = sampler->table.processes.items[(first + i) % count];
		if (kernel_now() < deadline)
			all->next_process = (first + i + 1) % count;
		poll_waiting(all, process, deadline);
		idle_threads_check(&all->idle, process, deadline);
		idle_threads_collect(&all->idle, process);
	}
}

static bool is_wanted(const struct sampler_config *config)
{
	return config->tick_scope == TICK_ALL_THREADS;
}

static void init(struct source *source)
{
	struct all_threads_source *all = (struct all_threads_source *)source;
	struct process_table *table = &source->sampler->table;
	all->poll = poll_source_of(source->sampler);
	all->stops = stop_source_of(source->sampler);
	all->thread_part = process_table_add_thread_part(table, sizeof(struct last_poll));
	all->process_part = process_table_add_process_part(table, sizeof(struct poll_order));
	idle_threads_init(&all->idle, source->sampler);
}

/* CPU time adds up only once the clocks have been read a last time. */
static void finish(struct source *source)
{
	struct all_threads_source *all = (struct all_threads_source *)source;
	if (source->sampler->config.weighting == WEIGH_CPU_TIME)
		array_for_each (process, &source->sampler->table.processes)
			idle_threads_check_all(&all->idle, *process);
}

const struct source_ops all_threads_source = {
	.size = sizeof(struct all_threads_source),
	.is_wanted = is_wanted,
	.init = init,
	.tick = tick,
	.finish = finish,
};
