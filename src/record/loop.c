#include "record/loop.h"

#include "base/clock.h"
#include "record/modes.h"
#include "record/source/table.h"
#include "record/source/tickless.h"
#include "target/kernel.h"

#include <errno.h>
#include <string.h>

#define PERIODIC_NSEC (20 * NSEC_PER_MSEC)
#define PREVIEW_NSEC (100 * NSEC_PER_MSEC)
#define LAST_STOPS_NSEC (200 * NSEC_PER_MSEC)

static int64_t after(int64_t nsec, int64_t usec)
{
	return usec > 0 ? nsec + usec * NSEC_PER_USEC : INT64_MAX;
}

/* The first multiple of the period, from the start, that is later than now. */
static int64_t next_multiple(const struct sampler *sampler, int64_t period_usec)
{
	int64_t period_nsec = period_usec * NSEC_PER_USEC;
	return sampler->now_nsec + period_nsec -
	       (sampler->now_nsec - sampler->time.start_nsec) % period_nsec;
}

/* With --pid, the clock starts once every thread is known, however long that takes. */
static struct process *find_target(struct record_loop *loop)
{
	struct process_table *table = &loop->sampler.table;
	if (loop->settings->launched)
		process_table_start(table);
	struct process *target = process_table_add(table, loop->settings->pid);
	if (target && !loop->settings->launched)
		discovery_scan(&loop->discovery);
	process_table_start(table);
	return target;
}

static void start_clock(struct record_loop *loop)
{
	const struct record_settings *settings = loop->settings;
	struct sampler *sampler = &loop->sampler;
	int64_t now = kernel_now();
	sample_buffer_start(&sampler->buffer, now, kernel_clock_nsec(CLOCK_REALTIME));
	time_accounting_start(&sampler->time, now);
	schedule_init(&loop->schedule, now, sampler->config.interval_nsec,
		      after(now, settings->duration_usec));
	if (sampler->config.tick_scope == TICK_NOTHING)
		schedule_cancel_ticks(&loop->schedule);
	loop->window_due_nsec = after(now, settings->window_usec);
	loop->rotation_due_nsec = after(now, settings->rotate_usec);
}

static bool start(struct record_loop *loop, struct sink *sink, struct error *error)
{
	const struct record_settings *settings = loop->settings;
	struct process *target = find_target(loop);
	if (!procfs_check_resources(error))
		return false;
	if (!target)
		return error_set(
			error, "cannot attach to %d: it has just exited; name a process that runs",
			settings->pid);
	if (!sampler_start(&loop->sampler, error))
		return false;
	start_clock(loop);
	mode_describe_run(settings, &target->program.command, &loop->header);
	loop->header.start_unix_usec = loop->sampler.buffer.run_start_unix_usec;
	loop->writer = writer_thread_start(&loop->header, settings->debuginfod, sink);
	return loop->writer ||
	       error_set(error, "cannot start a thread: %s; check ulimit -u", strerror(errno));
}

bool record_loop_init(struct record_loop *loop, const struct record_settings *settings,
		      struct sink *sink, struct error *error)
{
	struct sampler_config config = mode_sampler_config(settings);
	loop->settings = settings;
	run_init(&loop->header);
	sampler_init(&loop->sampler, &config, source_table);
	periodic_work_init(&loop->periodic, &loop->sampler);
	discovery_init(&loop->discovery, &loop->sampler.table, settings->children,
		       settings->launched ? settings->pid : 0);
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

static void rotate(struct record_loop *loop)
{
	struct sampler *sampler = &loop->sampler;
	struct run_ending ending = {.reason = "rotated", .exit_code = NO_EXIT_CODE};
	int64_t end_nsec = kernel_now();
	sampler_finish_time(sampler);
	writer_thread_submit(loop->writer,
			     sample_buffer_cut_run(&sampler->buffer, end_nsec, ending), false);
	sampler_restate(sampler);
	image_pool_trim(sampler->table.programs.images);
	loop->rotation_due_nsec = next_multiple(sampler, loop->settings->rotate_usec);
}

/* While the writer thread is behind, the window grows instead. */
static void cut_window(struct record_loop *loop)
{
	struct sampler *sampler = &loop->sampler;
	int64_t now = sampler->now_nsec, due = MIN(loop->window_due_nsec, loop->rotation_due_nsec);
	if (now < due || now >= loop->schedule.end_nsec)
		return;
	loop->window_due_nsec = next_multiple(sampler, loop->settings->window_usec);
	if (writer_thread_is_behind(loop->writer)) {
		if (now >= loop->rotation_due_nsec)
			loop->rotation_due_nsec = loop->window_due_nsec;
	} else if (now >= loop->rotation_due_nsec) {
		rotate(loop);
	} else {
		sampler_flush_time(sampler);
		writer_thread_submit(loop->writer,
				     sample_buffer_cut_window(&sampler->buffer, kernel_now()),
				     false);
	}
}

/*
 * Has new frames symbolized ahead of their window, because a container's debug files and a JIT's
 * map can be reached only while the process lives.
 */
static void send_preview(struct record_loop *loop)
{
	struct sampler *sampler = &loop->sampler;
	if (sampler->now_nsec < loop->preview_due_nsec || !writer_thread_is_idle(loop->writer))
		return;
	struct batch *preview = sample_buffer_cut_preview(&sampler->buffer);
	if (preview) {
		writer_thread_submit(loop->writer, preview, false);
		loop->preview_due_nsec = sampler->now_nsec + PREVIEW_NSEC;
	}
}

static void tick(struct record_loop *loop)
{
	struct sampler *sampler = &loop->sampler;
	int64_t first_slot = loop->schedule.next_slot;
	int64_t slot = schedule_take(&loop->schedule, sampler->now_nsec);
	time_accounting_open_slot(&sampler->time, slot);
	discovery_poll(&loop->discovery, sampler->now_nsec);
	sampler_tick(sampler, slot + 1 - first_slot);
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
		send_preview(loop);
	}
	cut_window(loop);
}

/* Periodic work and windows can wait for a tick that comes soon, which saves a wake-up. */
static int64_t next_wakeup(const struct record_loop *loop, int64_t tick_nsec)
{
	int64_t can_wait =
		MIN(loop->periodic_due_nsec, MIN(loop->window_due_nsec, loop->rotation_due_nsec));
	int64_t source_due = sampler_due(&loop->sampler);
	int64_t cannot_wait = MIN(tick_nsec, MIN(source_due, loop->schedule.end_nsec));
	return cannot_wait - can_wait < PERIODIC_NSEC / 4 ? cannot_wait : can_wait;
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
	int64_t slots = schedule_skip(&loop->schedule, tickless_wait(tickless, until_nsec));
	if (slots > 0) {
		time_accounting_open_slot(&sampler->time, loop->schedule.next_slot - 1);
		tickless_catch_up(tickless, slots);
	}
	return true;
}

static const char *reason_to_end(struct record_loop *loop)
{
	const struct sampler *sampler = &loop->sampler;
	bool time_is_up = sampler->now_nsec >= loop->schedule.end_nsec &&
			  loop->schedule.due_nsec == INT64_MAX;
	const char *stop_reason = time_is_up ? "duration" : loop->requested_reason;
	loop->target_ended = !process_table_find(&sampler->table, loop->settings->pid);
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
	    kernel_waitid(P_PID, loop->settings->pid, &info, WEXITED | WNOWAIT) == 0)
		*(info.si_code == CLD_EXITED ? &ending.exit_code : &ending.signal) = info.si_status;
	return ending;
}

static void end(struct record_loop *loop, int64_t end_nsec)
{
	struct sampler *sampler = &loop->sampler;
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
