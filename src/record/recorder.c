#include "record/recorder.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "record/recording.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SHORT_SLICE_NSEC = 100000, SAMPLER_NICE = -10 };

struct recorder {
	struct recording recording;
	pthread_t thread;
	bool has_thread;
};

/*
 * Asks to be woken on time, since a stopped thread waits for that too. Linux 6.12 and later let a
 * task with a short slice go first; with privileges, and no wish of the user's, so does its weight.
 */
static void ask_for_punctuality(void)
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
			setpriority(PRIO_PROCESS, (id_t)gettid(), SAMPLER_NICE);
	}
}

static void *run_sampler(void *argument)
{
	pthread_setname_np(pthread_self(), "sampler");
	ask_for_punctuality();
	recording_run(argument);
	return NULL;
}

void recorder_resume(struct recorder *recorder)
{
	struct recording *recording = &recorder->recording;
	recording->pausing = false;
	if (recording->reason)
		return;
	int failure = pthread_create(&recorder->thread, NULL, run_sampler, recording);
	recorder->has_thread = failure == 0;
	if (failure) {
		diagnostics_fail(journal_diagnostics(recording->sampler.journal), "no_thread",
				 "cannot start a thread: %s; check ulimit -u", strerror(failure));
		recording_run(recording);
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
	recorder->recording.pausing = true;
	join_sampler(recorder);
}

struct recorder *recorder_start(const struct record_settings *settings, struct sink *sink,
				struct error *error)
{
	struct recorder *recorder = xcalloc(1, sizeof *recorder);
	if (!recording_init(&recorder->recording, settings, sink, error)) {
		free(recorder);
		return NULL;
	}
	recorder_resume(recorder);
	return recorder;
}

void recorder_stop(struct recorder *recorder, const char *reason)
{
	recorder->recording.requested_reason = reason;
}

int recorder_done_fd(const struct recorder *recorder)
{
	return scribe_done_fd(recorder->recording.scribe);
}

struct recorder_progress recorder_progress(const struct recorder *recorder)
{
	const struct recording *recording = &recorder->recording;
	return (struct recorder_progress){
		.elapsed_usec = (kernel_now() - recording->sampler.start_nsec) / NSEC_PER_USEC,
		.samples = recording->samples_so_far,
		.threads = recording->threads_now,
	};
}

struct recorder_outcome recorder_finish(struct recorder *recorder, struct error *error)
{
	struct recording *recording = &recorder->recording;
	join_sampler(recorder);
	struct recorder_outcome outcome = {
		.target_ended = recording->target_ended,
		.stopped = recording->stopped,
		.gave_up = journal_diagnostics(recording->sampler.journal)->failed,
		.output_failed = !scribe_finish(recording->scribe, error),
	};
	recording_deinit(recording);
	free(recorder);
	return outcome;
}
