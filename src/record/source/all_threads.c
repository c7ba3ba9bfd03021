#include "record/source/all_threads.h"

#include "base/clock.h"
#include "record/source/idle_processes.h"
#include "record/source/stop.h"
#include "target/kernel.h"

#define LEAST_BUDGET_NSEC (200 * NSEC_PER_USEC)
#define RUNNING_BUDGET_NSEC (5 * NSEC_PER_MSEC)
#define BACKLOG_NSEC (100 * NSEC_PER_MSEC)
#define LONGEST_STRIDE_NSEC (50 * NSEC_PER_MSEC)
/* A thread that has waited this long is no likelier to run than an idle one. */
#define QUIET_NSEC NSEC_PER_SEC

enum { PROCESSES_A_BATCH = 8 }; /* between two looks at the time */

struct all_threads_source {
	struct source source;
	struct poll_source *poll;
	struct stop_source *stops;
	struct idle_threads idle;
	struct idle_processes idle_processes;
	struct thread_part thread_part;
	struct process_part process_part;
	uint64_t ticks;
	size_t next_running; /* these two are indexes of active processes */
	size_t next_process;
	int64_t quiet_nsec;   /* until then, every tick is needed */
	int64_t newborn_nsec; /* of the latest first poll of a new thread */
	bool is_behind;	      /* the latest tick did not reach every process */
};

extern const struct source_ops all_threads_source;

struct last_poll {
	uint64_t tick;
};

struct poll_order {
	size_t next_thread;
};

static void poll_once(struct all_threads_source *all, struct thread *thread)
{
	struct last_poll *last = thread_part(thread, all->thread_part);
	if (!last->tick && !thread->is_old)
		all->newborn_nsec = all->source.sampler->now_nsec;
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
	struct all_threads_source *all = (struct all_threads_source *)source;
	const struct sampler *sampler = source->sampler;
	const process_list *active = &sampler->table.active;
	size_t running = 0;
	all->ticks++;
	idle_processes_check(&all->idle_processes,
			     sampler->time.slot - sampler->time.previous_tick.slot);
	size_t count = active->count, first = all->next_running, reached = 0;
	int64_t deadline = kernel_now() + MAX(sampler->config.interval_nsec, RUNNING_BUDGET_NSEC);
	for (; reached < count && (reached % PROCESSES_A_BATCH || kernel_now() < deadline);
	     reached++)
		running += poll_running(all, active->items[(first + reached) % count]);
	all->next_running = reached < count ? (first + reached) % count : 0;
	stop_set_running_threads(all->stops, running);

	/* New processes may end before their turn, so a backlog of them goes before ticks and
	 * idling. */
	bool has_backlog = all->is_behind && sampler->now_nsec - all->newborn_nsec < BACKLOG_NSEC;
	int64_t slots_nsec = MIN(slots * sampler->config.interval_nsec, 2 * RUNNING_BUDGET_NSEC);
	deadline = kernel_now() + MAX(MAX(sampler->config.interval_nsec, slots_nsec) / 2,
				      has_backlog ? RUNNING_BUDGET_NSEC : LEAST_BUDGET_NSEC);
	/* Making a process idle is slow, and must leave time to see the others end. */
	int64_t idling_deadline = has_backlog ? 0 : deadline - (deadline - kernel_now()) * 2 / 3;
	first = all->next_process;
	for (reached = 0; reached < count && (reached == 0 || kernel_now() < deadline); reached++) {
		struct process *process = active->items[(first + reached) % count];
		poll_waiting(all, process, deadline);
		idle_threads_check(&all->idle, process, deadline);
		idle_threads_collect(&all->idle, process);
		if (!all->is_behind || kernel_now() < idling_deadline)
			idle_processes_consider(&all->idle_processes, process);
	}
	all->next_process = count ? (first + reached) % count : 0;
	sampler_count(source->sampler, STAT_VISITS_DEFERRED, count - reached);
	idle_processes_collect(&all->idle_processes);
	all->is_behind = reached < count;
}

int64_t all_threads_tick_due_nsec(const struct sampler *sampler)
{
	if (sampler->config.weighting != WEIGH_CPU_TIME || sampler->table.idle.count == 0 ||
	    sampler->config.tracks_resident_memory)
		return 0;
	const struct all_threads_source *all = (void *)sampler_source(sampler, &all_threads_source);
	int64_t due_nsec = all->quiet_nsec < sampler->now_nsec
				   ? sampler->time.tick_nsec + LONGEST_STRIDE_NSEC
				   : 0;
	array_for_each (process, &sampler->table.active) {
		array_for_each (thread, &(*process)->active) {
			if (idle_slots_of(sampler, *thread) <
			    QUIET_NSEC / sampler->config.interval_nsec)
				due_nsec = MIN(due_nsec, poll_due_nsec(all->poll, *thread));
			if (due_nsec <= sampler->now_nsec)
				return 0;
		}
	}
	return due_nsec;
}

/* Only a tick can find a process whose parent is not recorded, and more may follow. */
static void handle_event(struct source *source, const struct process_event *event)
{
	if (event->kind == PROCESS_ADDED && event->born_nsec && !event->process->parent)
		((struct all_threads_source *)source)->quiet_nsec =
			source->sampler->now_nsec + QUIET_NSEC;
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
	idle_processes_init(&all->idle_processes, &all->idle);
}

/* Time adds up only once the clocks have been read a last time. */
static void finish(struct source *source)
{
	struct all_threads_source *all = (struct all_threads_source *)source;
	struct sampler *sampler = source->sampler;
	idle_processes_check_all(&all->idle_processes);
	array_for_each (process, &sampler->table.active) {
		/* Those that the last ticks have left out. */
		array_for_each (thread, &(*process)->active)
			if (sampler_account(sampler, *thread)->seen_slot < sampler->time.slot - 1)
				poll_thread(all->poll, *thread);
		if (sampler->config.weighting == WEIGH_CPU_TIME)
			idle_threads_check_all(&all->idle, *process);
	}
	sampler_prune(sampler);
}

static void deinit(struct source *source)
{
	idle_processes_deinit(&((struct all_threads_source *)source)->idle_processes);
}

const struct source_ops all_threads_source = {
	.size = sizeof(struct all_threads_source),
	.is_wanted = is_wanted,
	.init = init,
	.tick = tick,
	.handle_event = handle_event,
	.finish = finish,
	.deinit = deinit,
};
