#include "record/source/inherited.h"

#include "base/cleanup.h"
#include "record/source/followed_threads.h"
#include "target/kernel.h"

#include <string.h>

enum {
	STACK_BYTES = 16 * 1024 - PERF_SAMPLE_HEAD_BYTES,
	/* An ordinary user has smaller rings, and no priority with which to read them in time. */
	USER_STACK_BYTES = 8 * 1024 - PERF_SAMPLE_HEAD_BYTES,
	SHORTEST_PERIOD_NSEC = 100000,
	LONGEST_PERIOD_NSEC = 250000,
	FEW_SAMPLES = 32,
	MOST_DESCRIPTORS = 2048,
	MOST_THREADS_A_PROCESS = 128, /* that the events are attached to at one time */

	/* The events stay while there is credit. Each sample costs 1, and a useful one earns more.
	 */
	FIRST_CREDIT = 24,
	MOST_CREDIT = 256,
	CREDIT_OF_A_SAMPLE = 5,
};

/* Two births this close together are a sign of more. */
#define BURST_NSEC (100 * NSEC_PER_MSEC)
#define UNUSED_NSEC (5 * NSEC_PER_SEC)
#define SHORTEST_PAUSE_NSEC (50 * NSEC_PER_MSEC)
#define LONGEST_PAUSE_NSEC (10 * NSEC_PER_SEC)

struct births {
	int64_t latest_nsec;
	int64_t unseen_nsec; /* of its account, at the last refresh */
	int64_t pause_nsec;  /* after events that were of little use; it doubles each time */
	int64_t paused_until_nsec;
	bool has_events;
};

struct inherited_source {
	struct source source;
	struct followed_threads followed;
	struct process_part part;
	bool is_possible;
	struct inherited_events *events; /* NULL while they are not needed */
	long descriptors;		 /* taken from the budget */

	bool is_attached;
	int64_t attached_nsec;
	int credit;
	bool was_worthwhile;
	int64_t useful_nsec;   /* of the latest birth or useful sample */
	int64_t busy_nsec;     /* of the latest reading of more than a few samples */
	int64_t reported_nsec; /* until which all reports have been taken */
	pid_list newborn;      /* threads that may have come without the events */
};

extern const struct source_ops inherited_source;

struct inherited_source *inherited_source_of(const struct sampler *sampler)
{
	return (struct inherited_source *)sampler_source(sampler, &inherited_source);
}

static bool suits(const struct sampler_config *config)
{
	/* With --memory, the rings of page faults take their share of locked memory. */
	return config->tick_scope == TICK_ALL_THREADS && config->ptrace != PTRACE_USE_ALWAYS &&
	       !config->tracks_resident_memory;
}

static struct inherited_settings settings_of(const struct sampler_config *config, bool sees_kernel)
{
	return (struct inherited_settings){
		.contents = {sees_kernel ? STACK_BYTES : USER_STACK_BYTES, sees_kernel,
			     .has_kernel_frames = config->shows_kernel},
		.period_nsec =
			MIN(MAX(config->interval_nsec, SHORTEST_PERIOD_NSEC), LONGEST_PERIOD_NSEC),
		.follows_forks = config->records_forks,
	};
}

struct inherited_events *inherited_attach_early(const struct sampler_config *config)
{
	struct error unused;
	AUTO(perf_probe_deinit) struct perf_probe probe = {.fd = -1};
	struct fd_usage fds = fd_usage_read();
	if (!suits(config) || fds.limit - fds.open < MOST_DESCRIPTORS / 2 ||
	    !perf_probe_init(&probe, &unused))
		return NULL;
	struct inherited_settings settings = settings_of(config, probe.sees_kernel);
	struct inherited_events *events = inherited_events_create(&settings);
	if (events && !inherited_events_attach(events, config->target_pid))
		inherited_events_destroy(TAKE(events));
	return events;
}

static void update_budget(struct inherited_source *inherited)
{
	long held = inherited->events ? (long)inherited_events_descriptors(inherited->events) : 0;
	inherited->source.sampler->table.fds.left -= held - inherited->descriptors;
	inherited->descriptors = held;
}

static void take_reports(struct inherited_source *inherited)
{
	int64_t until_nsec = kernel_now(), samples = 0;
	for (struct thread_report report;
	     inherited_events_next(inherited->events, until_nsec, &report);) {
		bool is_useful = followed_threads_take_report(&inherited->followed, &report);
		if (is_useful || report.kind == REPORT_FORK)
			inherited->useful_nsec = report.time_nsec;
		inherited->credit +=
			is_useful * CREDIT_OF_A_SAMPLE - (report.kind == REPORT_SAMPLE);
		samples += report.kind == REPORT_SAMPLE;
		inherited->was_worthwhile |= inherited->credit > MOST_CREDIT;
		inherited->credit = MIN(inherited->credit, MOST_CREDIT);
	}
	/* Rings that are all but empty may wait for as long as they could take to fill. */
	if (samples > FEW_SAMPLES)
		inherited->busy_nsec = until_nsec;
	int64_t span_nsec = inherited_events_span_nsec(inherited->events);
	bool is_quiet = until_nsec - inherited->busy_nsec > BURST_NSEC &&
			inherited->source.sampler->table.idle.count > 0;
	inherited->source.due_nsec = until_nsec + (is_quiet ? 2 * span_nsec : span_nsec);
	inherited->reported_nsec = until_nsec;
}

static void detach(struct inherited_source *inherited)
{
	struct sampler *sampler = inherited->source.sampler;
	bool was_wasteful = inherited->credit <= 0 && !inherited->was_worthwhile;
	inherited_events_detach_all(inherited->events);
	take_reports(inherited);
	followed_threads_note_detached(&inherited->followed, inherited->reported_nsec);
	inherited_events_destroy(TAKE(inherited->events));
	update_budget(inherited);
	inherited->is_attached = false;
	inherited->source.due_nsec = INT64_MAX;

	array_for_each (process, &sampler->table.processes) {
		struct births *births = process_part(*process, inherited->part);
		if (!births->has_events)
			continue;
		births->has_events = false;
		births->paused_until_nsec =
			was_wasteful ? sampler->now_nsec + births->pause_nsec : 0;
		births->pause_nsec = was_wasteful
					     ? MIN(MAX(2 * births->pause_nsec, SHORTEST_PAUSE_NSEC),
						   LONGEST_PAUSE_NSEC)
					     : 0;
	}
}

static void note_attached(struct inherited_source *inherited, struct thread *thread)
{
	struct births *births = process_part(thread->process, inherited->part);
	births->has_events = true;
	followed_threads_note_attached(&inherited->followed, thread);
	update_budget(inherited);
	if (inherited->is_attached)
		return;
	inherited->is_attached = true;
	inherited->credit = FIRST_CREDIT;
	inherited->was_worthwhile = false;
	inherited->attached_nsec = inherited->useful_nsec = inherited->source.sampler->now_nsec;
	inherited->source.due_nsec = 0;
}

static bool has_descriptors(const struct inherited_source *inherited)
{
	return inherited->descriptors < MOST_DESCRIPTORS &&
	       inherited->source.sampler->table.fds.left > inherited->descriptors;
}

static bool create_events(struct inherited_source *inherited)
{
	if (inherited->events)
		return true;
	inherited->events = inherited_events_create(&inherited->followed.settings);
	inherited->is_possible = inherited->events != NULL;
	update_budget(inherited);
	if (!inherited->events)
		diagnostics_notice(&inherited->source.sampler->buffer.diagnostics, "brief_threads",
				   "threads that last only a few milliseconds are mostly counted "
				   "without stacks, as perf events cannot follow them (%s)%s",
				   strerror(errno), errno == ENOMEM ? "; raise ulimit -l" : "");
	return inherited->is_possible;
}

/* Nothing tells which of the threads is starting others. */
static void attach(struct inherited_source *inherited, const struct process *process)
{
	/* The descriptors of threads that have ended come back only with all the others. */
	int64_t age_nsec = inherited->source.sampler->now_nsec - inherited->attached_nsec;
	if (inherited->is_attached && !has_descriptors(inherited) && age_nsec > UNUSED_NSEC)
		detach(inherited);
	if (!has_descriptors(inherited) || !create_events(inherited))
		return;
	size_t attached = 0;
	array_for_each (thread, &process->active) {
		if (attached == MOST_THREADS_A_PROCESS || !has_descriptors(inherited))
			break;
		if (!(*thread)->is_gone && !followed_threads_cover(&inherited->followed, *thread) &&
		    inherited_events_attach(inherited->events, (*thread)->files.tid)) {
			note_attached(inherited, *thread);
			attached++;
		}
	}
}

static void note_birth(struct inherited_source *inherited, struct process *parent)
{
	const struct sampler *sampler = inherited->source.sampler;
	struct births *births = process_part(parent, inherited->part);
	int64_t now = sampler->now_nsec;
	bool is_burst = now - births->latest_nsec <= BURST_NSEC + 2 * sampler->config.interval_nsec;
	births->latest_nsec = now;
	if (!is_burst || now < births->paused_until_nsec)
		return;
	attach(inherited, parent);
	births->paused_until_nsec = MAX(births->paused_until_nsec, now + 1);
}

static void check_newborn(struct inherited_source *inherited)
{
	const struct sampler *sampler = inherited->source.sampler;
	for (size_t i = 0; i < inherited->newborn.count && inherited->is_possible; i++) {
		struct thread *thread =
			process_table_find_thread(&sampler->table, inherited->newborn.items[i]);
		if (!thread || followed_threads_cover(&inherited->followed, thread))
			continue;
		struct process *process = thread->process;
		struct process *parent =
			thread->files.tid == process->pid ? process->parent : process;
		if (parent)
			note_birth(inherited, parent);
	}
	inherited->newborn.count = 0;
}

static void collect(struct source *source)
{
	struct inherited_source *inherited = (struct inherited_source *)source;
	if (inherited->is_attached) {
		take_reports(inherited);
		if (inherited->credit <= 0 ||
		    inherited->reported_nsec - inherited->useful_nsec > UNUSED_NSEC)
			detach(inherited);
	}
	check_newborn(inherited);
}

bool inherited_covers_poll(const struct inherited_source *inherited, const struct thread *thread)
{
	return followed_threads_need_no_poll(&inherited->followed, thread);
}

void inherited_sample_running(struct inherited_source *inherited, struct thread *thread,
			      const struct schedstat *now)
{
	followed_threads_sample(&inherited->followed, thread, now);
}

static void handle_event(struct source *source, const struct process_event *event)
{
	struct inherited_source *inherited = (struct inherited_source *)source;
	followed_threads_handle_event(&inherited->followed, event);
	if (event->kind == THREAD_ADDED && event->born_nsec && inherited->is_possible)
		array_push(&inherited->newborn, event->thread->files.tid);
}

/* Time that ended unseen is a sign of threads too brief for any tick to find. */
static void refresh(struct source *source, struct process *process)
{
	struct inherited_source *inherited = (struct inherited_source *)source;
	struct births *births = process_part(process, inherited->part);
	int64_t unseen_nsec = sampler_process_account(source->sampler, process)->unseen_nsec;
	if (unseen_nsec - births->unseen_nsec >= NSEC_PER_MSEC && !births->has_events &&
	    inherited->is_possible)
		note_birth(inherited, process);
	births->unseen_nsec = unseen_nsec;
}

static void init(struct source *source)
{
	struct inherited_source *inherited = (struct inherited_source *)source;
	struct sampler *sampler = source->sampler;
	struct inherited_settings settings =
		settings_of(&sampler->config, sampler->policy.perf.sees_kernel);
	followed_threads_init(&inherited->followed, sampler, &settings);
	inherited->part = process_table_add_process_part(&sampler->table, sizeof(struct births));
	inherited->is_possible = suits(&sampler->config) && sampler->policy.perf.fd >= 0;
	inherited->events = sampler->config.early_events;
}

static bool start(struct source *source, struct error *error)
{
	(void)error;
	struct inherited_source *inherited = (struct inherited_source *)source;
	struct sampler *sampler = source->sampler;
	struct thread *first =
		process_table_find_thread(&sampler->table, sampler->config.target_pid);
	if (inherited->events && first)
		note_attached(inherited, first);
	return true;
}

/* sprof may yet wait long for its reader. */
static void finish(struct source *source)
{
	struct inherited_source *inherited = (struct inherited_source *)source;
	inherited->is_possible = false;
	if (inherited->is_attached)
		detach(inherited);
}

static void deinit(struct source *source)
{
	struct inherited_source *inherited = (struct inherited_source *)source;
	inherited_events_destroy(inherited->events);
	array_deinit(&inherited->newborn);
}

const struct source_ops inherited_source = {
	.size = sizeof(struct inherited_source),
	.init = init,
	.start = start,
	.work = collect,
	.collect = collect,
	.refresh = refresh,
	.handle_event = handle_event,
	.finish = finish,
	.deinit = deinit,
};
