#include "record/loop.h"

#include "base/clock.h"
#include "record/modes.h"
#include "record/source/all_threads.h"
#include "record/source/table.h"
#include "record/source/tickless.h"
#include "target/kernel.h"

#include <errno.h>
#include <string.h>

#define PERIODIC_NSEC (20 * NSEC_PER_MSEC)
#define LAST_STOPS_NSEC (200 * NSEC_PER_MSEC)

static int64_t after(int64_t nsec, int64_t usec)
{
	return usec > 0 ? nsec + usec * NSEC_PER_USEC : INT64_MAX;
}

static bool find_targets(struct record_loop *loop, struct error *error)
{
	const struct record_settings *settings = loop->settings;
	struct process_table *table = &loop->sampler.table;
	array_for_each (pid, &settings->selection.pids) {
		if (!process_table_add(table, *pid, settings->launch_nsec))
			return procfs_check_resources(error) &&
			       error_set(error,
					 "cannot attach to %d: it has just exited; name a process "
					 "that runs",
					 *pid);
	}
	loop->pids_left = settings->selection.pids.count;
	if (!settings->launched)
		discovery_scan(&loop->discovery);
	process_table_start(table);
	if (!settings->snapshot)
		matcher_report_no_match(&loop->discovery.matcher, false);
	return procfs_check_resources(error);
}

/*
 * A command runs while sprof gets ready, so that time counts as missed ticks. When attaching, the
 * clock starts once every thread is known, however long that takes.
 */
static void start_clock(struct record_loop *loop)
{
	const struct record_settings *settings = loop->settings;
	struct sampler *sampler = &loop->sampler;
	int64_t now = kernel_now();
	int64_t start_nsec = settings->launched ? settings->launch_nsec : now;
	sample_buffer_start(&sampler->buffer, start_nsec,
			    kernel_clock_nsec(CLOCK_REALTIME) - (now - start_nsec));
	int64_t end_nsec = after(start_nsec, settings->duration_usec);
	time_accounting_start(&sampler->time, start_nsec, end_nsec);
	schedule_init(&loop->schedule, start_nsec, sampler->config.interval_nsec, end_nsec);
	if (sampler->config.tick_scope == TICK_NOTHING)
		schedule_cancel_ticks(&loop->schedule);
}

static bool start(struct record_loop *loop, struct sink *sink, struct error *error)
{
	const struct record_settings *settings = loop->settings;
	if (!find_targets(loop, error) || !sampler_start(&loop->sampler, error))
		return false;
	start_clock(loop);
	mode_describe_run(settings,
			  process_table_find(&loop->sampler.table, loop->sampler.config.target_pid),
			  &loop->header);
	loop->header.start_unix_usec = loop->sampler.buffer.run_start_unix_usec;
	loop->writer = writer_thread_start(&loop->header, settings->debuginfod, sink);
	if (!loop->writer)
		return error_set(error, "cannot start a thread: %s; check ulimit -u",
				 strerror(errno));
	windows_init(&loop->windows, &loop->sampler, loop->writer, settings);
	return true;
}

bool record_loop_init(struct record_loop *loop, const struct record_settings *settings,
		      struct sink *sink, struct error *error)
{
	struct sampler_config config = mode_sampler_config(settings);
	loop->settings = settings;
	run_init(&loop->header);
	sampler_init(&loop->sampler, &config, source_table);
	periodic_work_init(&loop->periodic, &loop->sampler);
	discovery_init(&loop->discovery, &loop->sampler.table, &settings->selection,
		       settings->children, settings->launched ? config.target_pid : 0,
		       settings->launched ? settings->launch_nsec : kernel_now());
	if (start(loop, sink, error))
		return true;
	record_loop_deinit(loop);
	return false;
}

void record_loop_deinit(struct record_loop *loop)
{
	discovery_deinit(&loop->discovery);
	sampler_deinit(&loop->sampler);
	run_deinit(&loop->header);
}

/* Periodic work then waits for the next tick too. The last tick of all is never skipped. */
static void skip_needless_ticks(struct record_loop *loop)
{
	struct sampler *sampler = &loop->sampler;
	int64_t last_nsec = loop->schedule.end_nsec - 2 * sampler->config.interval_nsec;
	int64_t until_nsec = MIN(all_threads_tick_due_nsec(sampler), last_nsec);
	loop->skipped_slots = schedule_skip(&loop->schedule, until_nsec);
	sampler_count(sampler, STAT_TICKS, (uint64_t)loop->skipped_slots);
}

static void tick(struct record_loop *loop)
{
	struct sampler *sampler = &loop->sampler;
	int64_t first_slot = loop->schedule.next_slot;
	int64_t slot = schedule_take(&loop->schedule, sampler->now_nsec);
	time_accounting_open_slot(&sampler->time, slot, sampler->now_nsec);
	sampler_collect(sampler);
	discovery_poll(&loop->discovery, sampler->now_nsec);
	sampler_collect(sampler);
	sampler_tick(sampler, slot + 1 - first_slot);
	skip_needless_ticks(loop);
}

static void work(struct record_loop *loop)
{
	struct sampler *sampler = &loop->sampler;
	int64_t now = sampler->now_nsec;
	if (now >= sampler_due(sampler)) {
		if (sampler->config.tick_scope == TICK_NOTHING)
			discovery_poll(&loop->discovery, now);
		sampler_work(sampler);
	}
	if (now >= loop->periodic_due_nsec) {
		loop->periodic_due_nsec = now + PERIODIC_NSEC;
		loop->samples_so_far = sampler->buffer.samples;
		loop->threads_now = sampler->table.threads.count;
		discovery_poll(&loop->discovery, now);
		periodic_work_run(&loop->periodic);
		windows_send_preview(&loop->windows);
	}
	if (now < loop->schedule.end_nsec)
		windows_cut_if_due(&loop->windows);
}

/* Periodic work and windows can wait for a tick that comes soon, which saves a wake-up. */
static int64_t next_wakeup(const struct record_loop *loop, int64_t tick_nsec)
{
	int64_t can_wait = MIN(loop->periodic_due_nsec, windows_due(&loop->windows));
	int64_t patience_nsec = loop->skipped_slots > 0 ? INT64_MAX : PERIODIC_NSEC / 2;
	int64_t source_due = sampler_overdue(&loop->sampler);
	int64_t cannot_wait = MIN(tick_nsec, MIN(source_due, loop->schedule.end_nsec));
	return cannot_wait - can_wait < patience_nsec ? cannot_wait : can_wait;
}

static void wait_for_tick(struct record_loop *loop)
{
	sampler_wait(&loop->sampler, next_wakeup(loop, loop->schedule.due_nsec));
	if (sampler_wake(&loop->sampler) >= loop->schedule.due_nsec)
		tick(loop);
}

/* Returns false if the next tick is needed. */
static bool sleep_through_ticks(struct record_loop *loop)
{
	struct sampler *sampler = &loop->sampler;
	struct tickless_source *tickless = tickless_source_of(sampler);
	int64_t span_nsec = MIN(tickless_span_nsec(tickless), PERIODIC_NSEC);
	if (span_nsec == 0 || loop->schedule.due_nsec == INT64_MAX)
		return false;
	int64_t until_nsec = next_wakeup(loop, sampler->now_nsec + span_nsec);
	int64_t calm_nsec = tickless_wait(tickless, until_nsec);
	int64_t slots = schedule_skip(&loop->schedule, calm_nsec);
	discovery_note_calm(&loop->discovery, calm_nsec);
	if (slots > 0) {
		/* Not now: if sprof overslept, the threads' totals are too late for this slot. */
		time_accounting_open_slot(&sampler->time, loop->schedule.next_slot - 1, calm_nsec);
		tickless_catch_up(tickless, slots);
	}
	return true;
}

/* With a selector, a process may still come. */
static bool have_targets_ended(struct record_loop *loop)
{
	const struct selection *selection = &loop->settings->selection;
	while (loop->pids_left > 0 &&
	       !process_table_find(&loop->sampler.table,
				   selection->pids.items[loop->pids_left - 1]))
		loop->pids_left--;
	return loop->pids_left == 0 && !selection_has_selectors(selection);
}

static const char *reason_to_end(struct record_loop *loop)
{
	const struct sampler *sampler = &loop->sampler;
	bool time_is_up = sampler->now_nsec >= loop->schedule.end_nsec &&
			  loop->schedule.due_nsec == INT64_MAX;
	const char *stop_reason = time_is_up ? "duration" : loop->requested_reason;
	loop->target_ended = have_targets_ended(loop);
	loop->stopped = stop_reason && !loop->target_ended;
	if (sampler->buffer.diagnostics.failed || writer_thread_has_failed(loop->writer))
		return "error";
	return loop->target_ended ? "exited" : stop_reason;
}

static struct run_ending describe_ending(const struct record_loop *loop)
{
	struct run_ending ending = {.reason = loop->reason, .exit_code = NO_EXIT_CODE};
	siginfo_t info;
	if (loop->target_ended && loop->settings->launched &&
	    kernel_waitid(P_PID, loop->sampler.config.target_pid, &info, WEXITED | WNOWAIT) == 0)
		*(info.si_code == CLD_EXITED ? &ending.exit_code : &ending.signal) = info.si_status;
	return ending;
}

static void end(struct record_loop *loop, int64_t end_nsec)
{
	struct sampler *sampler = &loop->sampler;
	matcher_report_no_match(&loop->discovery.matcher, true);
	sampler_finish(sampler);
	sampler_release(sampler, kernel_now() + LAST_STOPS_NSEC);
	/* Before the first tick there is no slot to attribute. */
	if (sampler->time.open_slot > 0)
		sampler_finish_time(sampler);
	/* Memory records carry the time at which they were read, which must lie within the run. */
	if (sampler->config.tracks_resident_memory)
		end_nsec = kernel_now();
	writer_thread_submit(
		loop->writer,
		sample_buffer_cut_run(&sampler->buffer, end_nsec, describe_ending(loop)), true);
}

void record_loop_run(struct record_loop *loop)
{
	struct sampler *sampler = &loop->sampler;
	if (sampler->config.tick_scope == TICK_SNAPSHOT) {
		sampler_tick(sampler, 1);
		loop->reason = "snapshot";
		end(loop, kernel_now());
		return;
	}

	discovery_start(&loop->discovery);
	while (!(loop->reason = reason_to_end(loop))) {
		if (loop->pausing) {
			sampler_release(sampler, kernel_now() + LAST_STOPS_NSEC);
			return;
		}
		if (!sleep_through_ticks(loop))
			wait_for_tick(loop);
		work(loop);
	}
	int64_t now = kernel_now();
	end(loop, MIN(now, loop->schedule.end_nsec));
}
