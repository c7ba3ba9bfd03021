#include "record/recording.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "record/census.h"
#include "record/dump.h"
#include "record/heap_tracker.h"
#include "record/ledger.h"
#include "record/parking.h"
#include "record/program.h"
#include "record/rss_tracker.h"
#include "record/stops.h"
#include "record/tick.h"
#include "target/perf_ring.h"
#include "target/tracer.h"

#include <string.h>
#include <sys/wait.h>

#define CHORES_NSEC (20 * NSEC_PER_MSEC)
#define NEWS_NSEC (100 * NSEC_PER_MSEC)
#define LAST_STOPS_NSEC (200 * NSEC_PER_MSEC)
#define PENDING_SLICE_NSEC (200 * NSEC_PER_USEC)
#define SHORTEST_SLEEP_NSEC (5 * NSEC_PER_USEC)

static int64_t after(int64_t nsec, int64_t usec)
{
	return usec > 0 ? nsec + usec * NSEC_PER_USEC : INT64_MAX;
}

/* The first multiple of the period, from the start, that is later than now. */
static int64_t next_multiple(const struct sampler *sampler, int64_t period_usec)
{
	int64_t period_nsec = period_usec * NSEC_PER_USEC;
	return sampler->tick_nsec + period_nsec -
	       (sampler->tick_nsec - sampler->start_nsec) % period_nsec;
}

/* With --pid, the clock starts once every thread is known, however long that takes. */
static struct process *find_target(struct sampler *sampler)
{
	sampler->started = sampler->settings->launched;
	struct process *target = census_process(sampler, sampler->settings->pid);
	if (target && !sampler->started)
		discovery_sweep(sampler);
	sampler->started = true;
	return target;
}

static bool start_scribe(struct recording *recording, const struct process *target,
			 struct sink *sink)
{
	const struct sampler *sampler = &recording->sampler;
	AUTO(word_list_deinit) word_list given = {0};
	for (char *const *word = sampler->settings->command; word && *word; word++)
		word_list_add(&given, *word);
	recording->scribe =
		scribe_create(sampler->settings, given.count > 0 ? &given : &target->command,
			      journal_start_unix_usec(sampler->journal), sink);
	return recording->scribe != NULL;
}

static bool start(struct recording *recording, struct sink *sink, struct error *error)
{
	struct sampler *sampler = &recording->sampler;
	const struct record_settings *settings = sampler->settings;
	struct process *target = find_target(sampler);
	if (!target)
		return error_set(
			error, "cannot attach to %d: it has just exited; name a process that runs",
			settings->pid);
	if (settings->mode == MODE_GIL && !settings->launched && !tick_finds_gil(sampler))
		return error_set(
			error,
			"process %d runs no Python with a GIL, so --mode gil has nothing to "
			"count; use --mode cpu",
			settings->pid);

	int64_t now = sampler->start_nsec = kernel_now();
	journal_start_clock(sampler->journal, now);
	schedule_init(&recording->schedule, now, sampler->interval_nsec,
		      after(now, settings->duration_usec));
	recording->memory_due_nsec = settings->memory ? now : INT64_MAX;
	recording->window_due_nsec = after(now, settings->window_usec);
	recording->rotation_due_nsec = after(now, settings->rotate_usec);
	if (settings->mode == MODE_HEAP)
		recording->schedule.due_nsec = INT64_MAX;

	sampler->tracer = tracer_create(settings->launched ? settings->pid : 0);
	return (sampler->tracer && start_scribe(recording, target, sink)) ||
	       error_set(error, "cannot start a thread: %s; check ulimit -u", strerror(errno));
}

bool recording_init(struct recording *recording, const struct record_settings *settings,
		    struct sink *sink, struct error *error)
{
	struct error refusal;
	struct sampler *sampler = &recording->sampler;
	*sampler = (struct sampler){
		.settings = settings,
		.journal = journal_create(settings->interval_usec, settings->raw),
		.images = image_pool_create(),
		.random = kernel_random(),
		.fds = fd_budget_claim(),
		.interval_nsec = settings->interval_usec * NSEC_PER_USEC,
		.tick_nsec = kernel_now(),
		.perf_allowed = settings->nonblocking && perf_ring_allowed(&refusal),
	};
	discovery_init(&recording->discovery, settings->launched ? settings->pid : 0);
	sampler->rss = settings->memory ? rss_tracker_create(sampler) : NULL;
	sampler->heap = settings->mode == MODE_HEAP ? heap_tracker_create(sampler) : NULL;
	if (start(recording, sink, error))
		return true;
	recording_deinit(recording);
	return false;
}

void recording_deinit(struct recording *recording)
{
	struct sampler *sampler = &recording->sampler;
	discovery_deinit(&recording->discovery);
	census_clear(sampler);
	if (sampler->heap)
		heap_tracker_destroy(sampler->heap);
	if (sampler->rss)
		rss_tracker_destroy(sampler->rss);
	if (sampler->tracer)
		tracer_destroy(sampler->tracer);
	journal_destroy(sampler->journal);
	image_pool_destroy(sampler->images);
	array_deinit(&sampler->spare_phases);
	array_deinit(&sampler->stack_bytes);
	array_deinit(&sampler->walk.frames);
}

static void rotate(struct recording *recording, int64_t end_nsec)
{
	struct sampler *sampler = &recording->sampler;
	census_for_each(sampler, ledger_settle);
	struct run_ending ending = {.reason = "rotated", .exit_code = NO_EXIT_CODE};
	struct batch *last = journal_cut_run(sampler->journal, end_nsec, ending);
	census_carry(sampler, last);
	if (sampler->rss)
		rss_tracker_carry(sampler->rss);
	if (sampler->heap)
		heap_tracker_carry(sampler->heap, last);
	scribe_submit(recording->scribe, last, false);
	image_pool_trim(sampler->images);
	recording->rotation_due_nsec = next_multiple(sampler, sampler->settings->rotate_usec);
}

/* While the scribe is behind, the window grows instead. */
static void cut_window(struct recording *recording)
{
	struct sampler *sampler = &recording->sampler;
	int64_t now = sampler->tick_nsec,
		due = MIN(recording->window_due_nsec, recording->rotation_due_nsec);
	if (now < due || now >= recording->schedule.end_nsec)
		return;
	recording->window_due_nsec = next_multiple(sampler, sampler->settings->window_usec);
	if (scribe_is_behind(recording->scribe)) {
		if (now >= recording->rotation_due_nsec)
			recording->rotation_due_nsec = recording->window_due_nsec;
	} else if (now >= recording->rotation_due_nsec) {
		rotate(recording, kernel_now());
	} else {
		census_for_each(sampler, ledger_flush);
		scribe_submit(recording->scribe, journal_cut(sampler->journal, kernel_now()),
			      false);
	}
}

/* A container's debug files and a JIT's map can be reached only while the process lives. */
static void send_news(struct recording *recording)
{
	struct sampler *sampler = &recording->sampler;
	if (sampler->tick_nsec < recording->news_due_nsec || !scribe_is_idle(recording->scribe))
		return;
	struct batch *news = journal_cut_news(sampler->journal);
	if (news) {
		scribe_submit(recording->scribe, news, false);
		recording->news_due_nsec = sampler->tick_nsec + NEWS_NSEC;
	}
}

static void work(struct recording *recording)
{
	struct sampler *sampler = &recording->sampler;
	int64_t now = sampler->tick_nsec = kernel_now();
	bool ticks = now >= recording->schedule.due_nsec;
	if (ticks) {
		int64_t first_slot = recording->schedule.next_slot;
		sampler->slot = sampler->open_slot = schedule_take(&recording->schedule, now);
		discovery_poll(&recording->discovery, sampler);
		sampler->open_slot++;
		tick_run(sampler, sampler->slot + 1 - first_slot);
	}
	if (sampler->rss && (ticks || now >= recording->memory_due_nsec)) {
		if (sampler->heap)
			discovery_poll(&recording->discovery, sampler);
		recording->memory_due_nsec = rss_tracker_poll(sampler->rss, now);
	}
	if (now >= recording->chores_due_nsec) {
		recording->chores_due_nsec = now + CHORES_NSEC;
		recording->samples_so_far = journal_samples(sampler->journal);
		recording->threads_now = sampler->threads.count;
		discovery_poll(&recording->discovery, sampler);
		tick_chores(sampler);
		send_news(recording);
	}
	cut_window(recording);
}

static void sleep_until(struct sampler *sampler, int64_t until_nsec)
{
	if (sampler->heap) {
		/* The shim and a pending stop cannot be waited for at once, so they take turns. */
		bool pending =
			stops_collect(sampler, MIN(until_nsec, kernel_now() + PENDING_SLICE_NSEC));
		heap_tracker_serve(sampler->heap, pending ? 0 : until_nsec);
	} else if (!stops_collect(sampler, until_nsec) &&
		   until_nsec - kernel_now() > SHORTEST_SLEEP_NSEC) {
		kernel_sleep_until(until_nsec);
	}
}

/* Chores and windows can wait for a tick that comes soon, which saves a wake-up. */
static int64_t next_wakeup(const struct recording *recording)
{
	int64_t lazy = MIN(recording->chores_due_nsec,
			   MIN(recording->window_due_nsec, recording->rotation_due_nsec));
	int64_t firm = MIN(recording->schedule.due_nsec,
			   MIN(recording->memory_due_nsec, recording->schedule.end_nsec));
	return firm - lazy < CHORES_NSEC / 4 ? firm : lazy;
}

static const char *reason_to_end(struct recording *recording)
{
	const struct sampler *sampler = &recording->sampler;
	bool time_is_up = sampler->tick_nsec >= recording->schedule.end_nsec &&
			  recording->schedule.due_nsec == INT64_MAX;
	const char *stop_reason = time_is_up ? "duration" : recording->requested_reason;
	recording->target_ended = !census_find_process(sampler, sampler->settings->pid);
	recording->stopped = stop_reason && !recording->target_ended;
	if (journal_diagnostics(sampler->journal)->failed || scribe_has_failed(recording->scribe))
		return "error";
	return recording->target_ended ? "exited" : stop_reason;
}

static struct run_ending describe_ending(const struct recording *recording)
{
	const struct record_settings *settings = recording->sampler.settings;
	struct run_ending ending = {.reason = recording->reason, .exit_code = NO_EXIT_CODE};
	siginfo_t info;
	if (recording->target_ended && settings->launched &&
	    kernel_waitid(P_PID, settings->pid, &info, WEXITED | WNOWAIT) == 0)
		*(info.si_code == CLD_EXITED ? &ending.exit_code : &ending.signal) = info.si_status;
	return ending;
}

static void end(struct recording *recording, int64_t end_nsec)
{
	struct sampler *sampler = &recording->sampler;
	enum mode mode = sampler->settings->mode;
	if (mode == MODE_CPU)
		array_for_each (process, &sampler->processes)
			parking_audit(sampler, *process);
	stops_collect(sampler, kernel_now() + LAST_STOPS_NSEC);
	if (recording->schedule.next_slot > 0 || sampler->settings->snapshot)
		census_for_each(sampler, ledger_settle);
	if (sampler->heap)
		heap_tracker_finish(sampler->heap);
	if (sampler->rss)
		rss_tracker_finish(sampler->rss);
	if (mode == MODE_GIL && !sampler->saw_gil)
		diagnostics_fail(
			journal_diagnostics(sampler->journal), "no_gil",
			"the command ran no Python with a GIL, so --mode gil had nothing to count; "
			"use --mode cpu");
	/* Memory records carry the time at which they were read. */
	struct batch *last =
		journal_cut_run(sampler->journal, sampler->rss ? kernel_now() : end_nsec,
				describe_ending(recording));
	scribe_submit(recording->scribe, last, true);
}

void recording_run(struct recording *recording)
{
	struct sampler *sampler = &recording->sampler;
	if (sampler->settings->snapshot) {
		dump_threads(sampler);
		recording->reason = "snapshot";
		end(recording, kernel_now());
		return;
	}

	birth_watch_test(&recording->discovery.watch);
	while (!(recording->reason = reason_to_end(recording))) {
		if (recording->pausing) {
			stops_collect(sampler, kernel_now() + LAST_STOPS_NSEC);
			return;
		}
		sleep_until(sampler, next_wakeup(recording));
		work(recording);
	}
	end(recording, MIN(kernel_now(), recording->schedule.end_nsec));
}
