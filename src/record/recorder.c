#include "record/recorder.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "record/loop.h"
#include "target/kernel.h"
#include "target/old_headers.h"

#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORT_SLICE_NSEC = 100000, SAMPLER_NICE = -10 };

struct recorder {
	struct record_loop loop;
	pthread_t thread;
	bool has_thread;
};

/*
 * Asks to be woken on time, since a stopped thread waits for that too. Linux 6.12 and later let a
 * thread with a short slice go first; with privileges, and no wish of the user's, so does its
 * weight.
 */
static void raise_own_priority(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime, deadline, period;
	} attributes = {0};
	prctl(PR_SET_TIMERSLACK, 1);
	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
	    attributes.policy == SCHED_OTHER) {
		attributes.runtime = SHORT_SLICE_NSEC;
		syscall(SYS_sched_setattr, 0, &attributes, 0);
		if (attributes.nice == 0)
			setpriority(PRIO_PROCESS, (id_t)own_tid(), SAMPLER_NICE);
	}
}

static void *run_sampler(void *argument)
{
	struct record_loop *loop = argument;
	pthread_setname_np(pthread_self(), "sampler");
	raise_own_priority();
	record_loop_run(loop);
	if (loop->stopped && loop->settings->on_stop)
		loop->settings->on_stop(loop->settings->on_stop_context);
	return NULL;
}

void recorder_resume(struct recorder *recorder)
{
	struct record_loop *loop = &recorder->loop;
	loop->pausing = false;
	if (loop->reason)
		return;
	int failure = pthread_create(&recorder->thread, NULL, run_sampler, loop);
	recorder->has_thread = failure == 0;
	if (failure) {
		diagnostics_fail(&loop->sampler.buffer.diagnostics, "no_thread",
				 "cannot start a thread: %s; check ulimit -u", strerror(failure));
		record_loop_run(loop);
	}
}

static void join_sampler(struct recorder *recorder)
{
	if (recorder->has_thread)
		pthread_join(recorder->thread, NULL);
	recorder->has_thread = false;
}

/* Ending the thread is the one sure way to detach, even from a thread that never stops. */
void recorder_pause(struct recorder *recorder)
{
	recorder->loop.pausing = true;
	join_sampler(recorder);
}

struct recorder *recorder_start(const struct record_settings *settings, struct sink *sink,
				struct error *error)
{
	struct recorder *recorder = xcalloc(1, sizeof *recorder);
	if (!record_loop_init(&recorder->loop, settings, sink, error)) {
		free(recorder);
		return NULL;
	}
	recorder_resume(recorder);
	return recorder;
}

void recorder_stop(struct recorder *recorder, const char *reason)
{
	recorder->loop.requested_reason = reason;
}

int recorder_done_fd(const struct recorder *recorder)
{
	return writer_thread_done_fd(recorder->loop.writer);
}

struct recorder_progress recorder_progress(const struct recorder *recorder)
{
	const struct record_loop *loop = &recorder->loop;
	return (struct recorder_progress){
		.elapsed_usec = (kernel_now() - loop->sampler.time.start_nsec) / NSEC_PER_USEC,
		.samples = loop->samples_so_far,
		.threads = loop->threads_now,
	};
}

struct recorder_outcome recorder_finish(struct recorder *recorder, struct error *error)
{
	struct record_loop *loop = &recorder->loop;
	join_sampler(recorder);
	struct recorder_outcome outcome = {
		.target_ended = loop->target_ended,
		.stopped = loop->stopped,
		.gave_up = loop->sampler.buffer.diagnostics.failed,
		.output_failed = !writer_thread_finish(loop->writer, error),
	};
	record_loop_deinit(loop);
	free(recorder);
	return outcome;
}
