#include "record/windows.h"

#include "base/clock.h"
#include "target/kernel.h"

#define PREVIEW_NSEC (100 * NSEC_PER_MSEC)
/* An image outlasts its last process by one or two of these, so a loop of commands reuses it. */
#define TRIM_USEC USEC_PER_SEC

/* The first multiple of the period, from the start, that is later than `nsec`. */
static int64_t next_multiple(const struct windows *windows, int64_t nsec, int64_t period_usec)
{
	int64_t period_nsec = period_usec * NSEC_PER_USEC;
	if (period_nsec == 0)
		return INT64_MAX;
	return nsec + period_nsec - (nsec - windows->sampler->time.start_nsec) % period_nsec;
}

void windows_init(struct windows *windows, struct sampler *sampler, struct writer_thread *writer,
		  const struct record_settings *settings)
{
	int64_t start_nsec = sampler->time.start_nsec;
	*windows = (struct windows){.sampler = sampler, .writer = writer, .settings = settings};
	windows->window_due_nsec = next_multiple(windows, start_nsec, settings->window_usec);
	windows->rotation_due_nsec = next_multiple(windows, start_nsec, settings->rotate_usec);
	allowance_init(&sampler->buffer.allowance, settings->window_usec * NSEC_PER_USEC,
		       start_nsec);
}

int64_t windows_due(const struct windows *windows)
{
	return MIN(windows->window_due_nsec, windows->rotation_due_nsec);
}

static void rotate(struct windows *windows)
{
	struct sampler *sampler = windows->sampler;
	struct run_ending ending = {.reason = "rotated", .exit_code = NO_EXIT_CODE};
	int64_t end_nsec = kernel_now();
	sampler_finish_time(sampler);
	writer_thread_submit(windows->writer,
			     sample_buffer_cut_run(&sampler->buffer, end_nsec, ending), false);
	sampler_restate(sampler);
	windows->rotation_due_nsec =
		next_multiple(windows, sampler->now_nsec, windows->settings->rotate_usec);
}

static void trim_if_due(struct windows *windows)
{
	struct sampler *sampler = windows->sampler;
	if (sampler->now_nsec < windows->trim_due_nsec)
		return;
	image_pool_trim(sampler->table.programs.images);
	windows->trim_due_nsec = next_multiple(windows, sampler->now_nsec, TRIM_USEC);
	windows->sweep_is_due = true;
}

static void cut_window(struct windows *windows)
{
	struct sampler *sampler = windows->sampler;
	sampler_flush_time(sampler);
	struct batch *batch = windows->sweep_is_due
				      ? sample_buffer_cut_and_sweep(&sampler->buffer, kernel_now())
				      : sample_buffer_cut_window(&sampler->buffer, kernel_now());
	/* One sweep does only so much. */
	windows->sweep_is_due = batch->garbage.stacks.count > 0;
	writer_thread_submit(windows->writer, batch, false);
}

void windows_cut_if_due(struct windows *windows)
{
	struct sampler *sampler = windows->sampler;
	int64_t now = sampler->now_nsec;
	allowance_advance(&sampler->buffer.allowance, now,
			  writer_thread_unit_nsec(windows->writer));
	trim_if_due(windows);
	if (now < windows_due(windows))
		return;
	windows->window_due_nsec = next_multiple(windows, now, windows->settings->window_usec);
	if (writer_thread_is_behind(windows->writer)) {
		if (now >= windows->rotation_due_nsec)
			windows->rotation_due_nsec = windows->window_due_nsec;
	} else if (now >= windows->rotation_due_nsec) {
		rotate(windows);
	} else {
		cut_window(windows);
	}
}

void windows_send_preview(struct windows *windows)
{
	struct sampler *sampler = windows->sampler;
	if (sampler->now_nsec < windows->preview_due_nsec ||
	    !writer_thread_is_idle(windows->writer))
		return;
	struct batch *preview = sample_buffer_cut_preview(&sampler->buffer);
	if (preview) {
		writer_thread_submit(windows->writer, preview, false);
		windows->preview_due_nsec = sampler->now_nsec + PREVIEW_NSEC;
	}
}
