#include "record/source/sampler.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "record/account/process_time.h"
#include "target/kernel.h"

/* Two sources cannot wait at once, so each but the last waits for only this long at a time. */
#define WAIT_SLICE_NSEC (200 * NSEC_PER_USEC)
#define SHORTEST_SLEEP_NSEC (5 * NSEC_PER_USEC)

enum { RECENT_WAIT_SLOTS = 256 };

/* Declares `source` as a pointer to each source that has the hook. */
#define for_each_source(source, sampler, hook)                                                     \
	array_for_each (source, &(sampler)->sources)                                               \
		if ((*(source))->ops->hook)

static void add_source(struct sampler *sampler, const struct source_ops *ops)
{
	if (ops->is_wanted && !ops->is_wanted(&sampler->config))
		return;
	struct source *source = xcalloc(1, ops->size);
	*source = (struct source){ops, sampler, .due_nsec = INT64_MAX};
	array_push(&sampler->sources, source);
	if (ops->init)
		ops->init(source);
}

void sampler_init(struct sampler *sampler, const struct sampler_config *config,
		  const struct source_ops *const table[])
{
	*sampler = (struct sampler){.config = *config, .now_nsec = kernel_now()};
	bool shows_runtimes =
		config->frame_kind != FRAMES_NATIVE || config->tick_scope == TICK_GIL_HOLDERS;
	struct program_context programs = {
		.buffer = &sampler->buffer,
		.images = image_pool_create(),
		.finds_runtimes = shows_runtimes || config->samples_tasks || config->finds_waits ||
				  config->heap_collector,
		.hides_runtimes = !shows_runtimes,
		.only_language = frame_kind_language(config->frame_kind),
		.mixes_frames = config->frame_kind == FRAMES_MIXED,
		.reads_locals = config->reads_locals,
	};
	sample_buffer_init(&sampler->buffer, config->interval_nsec / NSEC_PER_USEC,
			   config->keeps_times);
	process_table_init(&sampler->table, programs, config->defines_lazily);
	stack_builder_init(&sampler->builder, &sampler->table, config->frame_kind,
			   config->kernel_symbols);
	time_accounting_init(&sampler->time, &sampler->buffer, config->weighting,
			     config->interval_nsec, kernel_random());
	policy_init(&sampler->policy, &sampler->table, &sampler->config);
	sampler->thread_accounts =
		process_table_add_thread_part(&sampler->table, sizeof(struct thread_account));
	sampler->process_accounts =
		process_table_add_process_part(&sampler->table, sizeof(struct process_account));
	for (; *table; table++)
		add_source(sampler, *table);
}

void sampler_deinit(struct sampler *sampler)
{
	process_table_remove_all(&sampler->table);
	sampler_handle_events(sampler);
	for (size_t i = sampler->sources.count; i-- > 0;) {
		struct source *source = sampler->sources.items[i];
		if (source->ops->deinit)
			source->ops->deinit(source);
		free(source);
	}
	array_deinit(&sampler->sources);
	policy_deinit(&sampler->policy);
	time_accounting_deinit(&sampler->time);
	stack_builder_deinit(&sampler->builder);
	process_table_deinit(&sampler->table);
	sample_buffer_deinit(&sampler->buffer);
	image_pool_destroy(sampler->table.programs.images);
}

bool sampler_start(struct sampler *sampler, struct error *error)
{
	sampler_handle_events(sampler);
	for_each_source (source, sampler, start)
		if (!(*source)->ops->start(*source, error))
			return false;
	return true;
}

int64_t sampler_wake(struct sampler *sampler)
{
	return sampler->now_nsec = kernel_now();
}

static void define_if_sampled(struct sampler *sampler, struct thread *thread)
{
	const struct thread_account *account = sampler_account(sampler, thread);
	if (account->has_samples)
		process_table_define_thread(&sampler->table, thread);
	else if (account->process->has_samples)
		process_table_define(&sampler->table, thread->process);
}

static void account_for_event(struct sampler *sampler, const struct process_event *event)
{
	struct time_accounting *time = &sampler->time;
	struct process_account *process = sampler_process_account(sampler, event->process);
	switch (event->kind) {
	case PROCESS_ADDED:
		process_account_open(process, event->process->pid, event->schedstat.cpu_nsec);
		break;
	case THREAD_ADDED:
		thread_account_open(time, sampler_account(sampler, event->thread), process,
				    event->thread->files.tid, &event->schedstat, event->born_nsec,
				    kernel_now());
		break;
	case THREAD_REMOVED:
		thread_account_close(time, sampler_account(sampler, event->thread));
		define_if_sampled(sampler, event->thread);
		stack_builder_forget(&sampler->builder, event->thread);
		break;
	case PROCESS_ENDED:
		/* Until its parent collects it, its clock tells how much time was not seen. */
		if (!event->process->is_dropped)
			process_account_compare(process, process_read_cpu_nsec(event->process));
		process_account_write_off(time, process);
		break;
	case PROCESS_REMOVED:
		if (process->has_samples)
			process_table_define(&sampler->table, event->process);
		break;
	}
}

void sampler_handle_events(struct sampler *sampler)
{
	struct process_event event;
	while (process_table_next_event(&sampler->table, &event)) {
		account_for_event(sampler, &event);
		for_each_source (source, sampler, handle_event)
			(*source)->ops->handle_event(*source, &event);
	}
}

void sampler_collect(struct sampler *sampler)
{
	sampler_handle_events(sampler);
	for_each_source (source, sampler, collect)
		(*source)->ops->collect(*source);
}

void sampler_prune(struct sampler *sampler)
{
	sampler_collect(sampler);
	process_table_prune(&sampler->table);
	sampler_handle_events(sampler);
}

void sampler_tick(struct sampler *sampler, int64_t slots)
{
	sampler_handle_events(sampler);
	time_accounting_close_slot(&sampler->time);
	sampler_count(sampler, STAT_TICKS, 1);
	sampler_count(sampler, STAT_TICKS_MISSED, (uint64_t)slots - 1);
	for_each_source (source, sampler, tick) {
		(*source)->ops->tick(*source, slots);
		sampler_prune(sampler);
	}
}

int64_t sampler_due(const struct sampler *sampler)
{
	int64_t due_nsec = INT64_MAX;
	array_for_each (source, &sampler->sources)
		due_nsec = MIN(due_nsec, (*source)->due_nsec);
	return due_nsec;
}

int64_t sampler_overdue(const struct sampler *sampler)
{
	int64_t nsec = INT64_MAX;
	array_for_each (source, &sampler->sources)
		if ((*source)->due_nsec < INT64_MAX)
			nsec = MIN(nsec, (*source)->due_nsec + (*source)->patience_nsec);
	return nsec;
}

void sampler_work(struct sampler *sampler)
{
	sampler_handle_events(sampler);
	for_each_source (source, sampler, work) {
		if (sampler->now_nsec >= (*source)->due_nsec) {
			(*source)->ops->work(*source);
			sampler_handle_events(sampler);
		}
	}
}

void sampler_wait(struct sampler *sampler, int64_t until_nsec)
{
	const struct source *last = NULL;
	for_each_source (source, sampler, wait)
		last = *source;

	/* Once one source has more to wait for, the others only do what is ready. */
	bool has_more = false;
	for_each_source (source, sampler, wait) {
		int64_t limit_nsec = *source == last
					     ? until_nsec
					     : MIN(until_nsec, kernel_now() + WAIT_SLICE_NSEC);
		has_more |= (*source)->ops->wait(*source, has_more ? 0 : limit_nsec);
		sampler_handle_events(sampler);
	}
	if (!has_more && until_nsec - kernel_now() > SHORTEST_SLEEP_NSEC)
		kernel_sleep_until(until_nsec);
}

void sampler_release(struct sampler *sampler, int64_t until_nsec)
{
	sampler_handle_events(sampler);
	for_each_source (source, sampler, release)
		(*source)->ops->release(*source, until_nsec);
}

void sampler_refresh(struct sampler *sampler, struct process *process)
{
	sampler_handle_events(sampler);
	for_each_source (source, sampler, refresh)
		(*source)->ops->refresh(*source, process);
}

void sampler_flush_time(struct sampler *sampler)
{
	struct thread *thread;
	for_each_thread (thread, &sampler->table) {
		thread_account_flush(&sampler->time, sampler_account(sampler, thread),
				     thread->is_idle || thread->process->is_idle);
		define_if_sampled(sampler, thread);
	}
}

void sampler_finish_time(struct sampler *sampler)
{
	for_each_source (source, sampler, end_run)
		(*source)->ops->end_run(*source);
	struct thread *thread;
	for_each_thread (thread, &sampler->table) {
		thread_account_finish(&sampler->time, sampler_account(sampler, thread),
				      thread->is_gone);
		define_if_sampled(sampler, thread);
	}
}

void sampler_restate(struct sampler *sampler)
{
	process_table_restate(&sampler->table);
	policy_restate(&sampler->policy, &sampler->table);
	for_each_source (source, sampler, restate)
		(*source)->ops->restate(*source);
}

void sampler_finish(struct sampler *sampler)
{
	for (size_t i = sampler->sources.count; i-- > 0;) {
		struct source *source = sampler->sources.items[i];
		if (source->ops->finish)
			source->ops->finish(source);
		sampler_handle_events(sampler);
	}
}

struct source *sampler_source(const struct sampler *sampler, const struct source_ops *ops)
{
	array_for_each (source, &sampler->sources)
		if ((*source)->ops == ops)
			return *source;
	abort();
}

bool sampler_prepare(struct sampler *sampler, struct thread *thread)
{
	if (!program_prepare(&sampler->table.programs, thread))
		return false;
	policy_check_program(&sampler->policy, thread->process);
	return true;
}

const struct raw_stack *sampler_latest_stack(void *context, pid_t tid)
{
	const struct sampler *sampler = context;
	const struct thread *thread = process_table_find_thread(&sampler->table, tid);
	return thread ? sampler_account(sampler, thread)->latest.activity.stack : NULL;
}

struct runtime_set *sampler_runtimes(struct sampler *sampler, struct process *process)
{
	struct thread *thread = process_any_thread(process);
	return thread && sampler_prepare(sampler, thread) ? process->program.runtimes : NULL;
}

bool sampler_confirm(struct sampler *sampler, struct thread *thread)
{
	return program_confirm(&sampler->table.programs, thread);
}

bool sampler_read_schedstat(struct sampler *sampler, struct thread *thread,
			    struct schedstat *schedstat)
{
	if (!thread_read_schedstat(thread, schedstat))
		return false;
	/* Most readings are of a thread that has not run, and need no exact time. */
	struct thread_account *account = sampler_account(sampler, thread);
	int64_t now_nsec =
		schedstat->cpu_nsec == account->cpu_nsec ? sampler->now_nsec : kernel_now();
	thread_account_note_times(&sampler->time, account, schedstat, thread->is_idle, now_nsec);
	return true;
}

bool sampler_has_not_run(const struct sampler *sampler, struct thread *thread)
{
	struct schedstat now;
	const struct schedstat *then = &sampler_account(sampler, thread)->latest.schedstat;
	return thread_read_schedstat(thread, &now) && now.timeslices == then->timeslices &&
	       now.cpu_nsec == then->cpu_nsec;
}

void sampler_note_still(struct sampler *sampler, struct thread *thread, int64_t time_nsec)
{
	for_each_source (source, sampler, saw_still)
		(*source)->ops->saw_still(*source, thread, time_nsec);
}

bool sampler_tells_queued_apart(const struct sampler *sampler)
{
	return sampler->config.tick_scope == TICK_ALL_THREADS;
}

bool sampler_may_sample_beside(const struct sampler *sampler, const struct thread *thread)
{
	/* Asking is slow. Elapsed time can do without, for a thread that has not been seen to wait.
	 */
	const struct thread_account *account = sampler_account(sampler, thread);
	bool may_be_waking = sampler->config.weighting == WEIGH_CPU_TIME ||
			     (sampler_tells_queued_apart(sampler) && account->last_wait.stack &&
			      (account->latest.activity.state == STATE_WAITING ||
			       sampler->time.slot - account->last_wait_slot < RECENT_WAIT_SLOTS));
	return !may_be_waking || thread_files_was_preempted_by_caller(&thread->files);
}

void sampler_observe(struct sampler *sampler, struct thread *thread,
		     const struct observation *observation)
{
	thread_account_observe(&sampler->time, sampler_account(sampler, thread), observation);
	if (activity_has_cpu(&observation->activity))
		for_each_source (source, sampler, saw_running)
			(*source)->ops->saw_running(*source, thread, observation->activity.stack);
}

void sampler_observe_marker(struct sampler *sampler, struct thread *thread, const char *marker,
			    const struct schedstat *schedstat)
{
	enum thread_state state = thread_read_state(thread);
	const struct raw_stack *stack = stack_table_marker(&sampler->buffer.stacks, marker, true);
	if (state == THREAD_RUNNING)
		sampler_observe_running(sampler, thread, stack, schedstat);
	else if (state == THREAD_WAITING)
		sampler_observe_waiting(sampler, thread, stack, NO_SYSCALL, schedstat);
}
