#include "record/source/stop.h"

#include "base/clock.h"
#include "record/source/stop_harm.h"
#include "record/source/waits.h"
#include "target/kernel.h"
#include "target/tracer.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>

enum {
	STOP_TIMEOUT_NSEC = 100000, /* then the tick goes on, and the thread stays pending */
	LONG_QUEUE_NSEC = 1000000,
	TIMESLICE_NSEC = 3500000,
	REFUSED_SLOTS = 4, /* a seize can fail once for many reasons, but keeps failing for few */
	TIMESLICES_TO_RESUME = 2, /* what a thread needs to get back into the call that it was in */
	STOPS_PER_CHECK = 1000,
	MOST_EXCESS_PERCENT = 20, /* the kernel's own count of system time is a rough one */
};

#define LAST_STOPS_NSEC (100 * NSEC_PER_MSEC)
#define LAST_REPAIRS_NSEC (3 * NSEC_PER_SEC)

struct stop_source {
	struct source source;
	struct thread_part part;
	struct tracer *tracer;
	struct stop_harm harm;
	pthread_key_t at_thread_end; /* of each sampling thread that has asked for a stop */
	size_t running_threads;
	int64_t uncounted_nsec; /* of stops, less than a microsecond */
};

/* The thread's samples by stops, and its times at the first. */
struct call_tally {
	int64_t samples, in_calls;
	int64_t cpu_nsec, system_nsec;
};

struct stop_state {
	struct call_tally tally;
	struct schedstat before_stop;
	int64_t repair_stops; /* since its last stop for a sample */
	int64_t stops;
	int64_t sleeps;			/* as last read */
	bool was_queued;		/* for a CPU, since its last stop */
	struct blocked_call stopped_in; /* the wait in which it was stopped; or its sp is 0 */
	long cut_call;			/* the latest that a stop has cut */
	uint64_t cut_sp;		/* of that call; or 0 */
};

extern const struct source_ops stop_source;

struct stop_source *stop_source_of(const struct sampler *sampler)
{
	return (struct stop_source *)sampler_source(sampler, &stop_source);
}

static struct stop_state *state_of(const struct stop_source *stops, const struct thread *thread)
{
	return thread_part(thread, stops->part);
}

void stop_set_running_threads(struct stop_source *stops, size_t count)
{
	stops->running_threads = count;
}

bool stop_is_pending(struct stop_source *stops, const struct thread *thread)
{
	return tracer_is_pending(stops->tracer, thread->files.tid);
}

static void release(struct stop_source *stops, const struct thread *thread, struct stop *stop)
{
	struct sampler *sampler = stops->source.sampler;
	bool has_siblings = thread && process_thread_count(thread->process) > 1;
	uint64_t signals = has_siblings ? stop_shared_signals(stop) : 0;
	bool may_follow = thread && policy_may_stop(&sampler->policy, thread->process);
	enum repair_outcome outcome = tracer_release(stops->tracer, stop, may_follow);
	stops->uncounted_nsec += kernel_now() - stop->since_nsec;
	sampler_count(sampler, STAT_STOPS, 1);
	sample_buffer_count_usec(&sampler->buffer, STAT_STOP_USEC, &stops->uncounted_nsec);
	stop_harm_note_outcome(&stops->harm, thread, outcome);
	if (has_siblings)
		stop_harm_check_siblings(&stops->harm, thread, signals);
}

/* Since the previous call. The thread must be stopped, so that every stop has been counted. */
static bool may_have_slept(const struct thread *thread, struct stop_state *state)
{
	int64_t switches = thread_files_read_voluntary_switches(&thread->files);
	int64_t before = state->sleeps;
	state->sleeps = switches - state->stops;
	return switches < 0 || state->sleeps > before;
}

/*
 * A thread that has woken and still waits for a CPU stops on its way out of its sleep. The CPU
 * time that it used before that sleep must not be attributed there.
 */
static bool was_waking(const struct thread *thread, const struct observation *latest,
		       struct stop_state *state, const struct stop *stop,
		       const struct schedstat *stopped)
{
	if (!syscall_may_sleep(stop->call.number) ||
	    stopped->timeslices == state->before_stop.timeslices)
		return false;
	/* On a crowded CPU, the extra timeslices may all follow preemptions. */
	bool has_switched = stopped->timeslices - latest->schedstat.timeslices >
			    (1 + state->repair_stops) * TIMESLICES_TO_RESUME;
	return latest->activity.state == STATE_WAITING ||
	       (has_switched && may_have_slept(thread, state));
}

/*
 * A stop is pending at once, but its interrupt takes microseconds. A system call in between gets
 * the sample, and so the time of the code around it.
 */
static void check_share_of_calls(struct sampler *sampler, struct thread *thread,
				 struct call_tally *tally, const struct schedstat *now)
{
	if (tally->samples++ % STOPS_PER_CHECK != 0)
		return;
	int64_t system_nsec = thread_files_read_stat(&thread->files).system_nsec;
	if (tally->samples == 1) {
		tally->cpu_nsec = now->cpu_nsec;
		tally->system_nsec = system_nsec;
		return;
	}
	int64_t cpu_nsec = MAX(now->cpu_nsec - tally->cpu_nsec, 1);
	int64_t sampled_nsec = MIN(sampler->config.interval_nsec, cpu_nsec / tally->samples);
	int64_t seen_percent = 100 * tally->in_calls * sampled_nsec / cpu_nsec;
	int64_t true_percent = 100 * (system_nsec - tally->system_nsec) / cpu_nsec;
	if (true_percent >= 0 && seen_percent > true_percent + MOST_EXCESS_PERCENT)
		diagnostics_notice(
			&sampler->buffer.diagnostics, "calls_overcounted",
			"stops found thread %d in system calls for %d%% of its time, but "
			"the kernel counts %d%%: frequent calls get the time of the code "
			"around them; root's perf events avoid that",
			thread->files.tid, (int)seen_percent, (int)true_percent);
}

static void sample_stopped(struct stop_source *stops, struct thread *thread, struct stop *stop)
{
	struct sampler *sampler = stops->source.sampler;
	const struct thread_account *account = sampler_account(sampler, thread);
	struct stop_state *state = state_of(stops, thread);
	struct schedstat now = state->before_stop;
	bool weighs_cpu = sampler->config.weighting == WEIGH_CPU_TIME;
	bool waits = state->stopped_in.sp == stop->registers.values[REGISTER_SP];

	/*
	 * schedstat read within the stop is exact, so it can prove later that the thread has not
	 * run since. That saves a stop where the thread is likely to wait for a CPU.
	 */
	bool exact = stop->late || state->was_queued || waits || stops->running_threads > 1 ||
		     stop->call.number >= 0;
	struct capture capture =
		capture_thread(&sampler->builder, thread, &stop->registers, stop->since_nsec);
	sampler_note_still(sampler, thread, capture.time_nsec);
	if (exact)
		sampler_read_schedstat(sampler, thread, &now);
	if (stop->call.number >= 0 && stop->call.number != SYS_restart_syscall) {
		state->cut_call = stop->call.number;
		state->cut_sp = stop->registers.values[REGISTER_SP];
	}
	bool is_waking = !waits && sampler_tells_queued_apart(sampler) &&
			 was_waking(thread, &account->latest, state, stop, &now);
	release(stops, thread, stop);
	if (!exact && (weighs_cpu || account->seen_slot + 1 < sampler->time.slot))
		sampler_read_schedstat(sampler, thread, &now);
	if (thread->is_gone)
		return;

	state->repair_stops = 0;
	if (is_waking && weighs_cpu) {
		sampler_observe_waiting(sampler, thread, NULL, NO_SYSCALL, &now);
		return;
	}
	if (!sampler_confirm(sampler, thread))
		return;
	if (!waits)
		history_note_runtime_frames(sampler_history(sampler, thread),
					    capture.runtime.result != COPY_NO_FRAMES);
	const struct raw_stack *stack = stack_build(&sampler->builder, &capture).stack;
	if (!waits && !is_waking) {
		state->tally.in_calls += stop->call.number >= 0;
		check_share_of_calls(sampler, thread, &state->tally, &now);
	}
	if (stack && waits)
		sampler_observe_waiting(sampler, thread,
					waits_label(waits_source_of(sampler), thread, stack),
					state->stopped_in.number, &now);
	else if (stack)
		sampler_observe(
			sampler, thread,
			&(struct observation){is_waking ? queued_in(stack) : running_in(stack), now,
					      .stable = exact});
}

/* Returns true if a thread is still awaited at `until_nsec`. */
static bool collect(struct stop_source *stops, enum awaited awaited, int64_t until_nsec)
{
	struct sampler *sampler = stops->source.sampler;
	struct stop stop;
	while (tracer_next_stop(stops->tracer, awaited, until_nsec, &stop)) {
		struct thread *thread = process_table_find_thread(&sampler->table, stop.tid);
		if (thread)
			state_of(stops, thread)->stops++;
		if (!stop.is_asked) {
			if (thread)
				state_of(stops, thread)->repair_stops++;
			release(stops, thread, &stop);
			continue;
		}
		if (thread && stop.readable && !thread->process->program.unreadable) {
			sample_stopped(stops, thread, &stop);
			continue;
		}
		release(stops, thread, &stop);
		if (thread)
			sampler_confirm(sampler, thread);
	}
	return tracer_awaits(stops->tracer, awaited);
}

bool stop_collect(struct stop_source *stops, int64_t until_nsec)
{
	return collect(stops, AWAIT_ASKED, until_nsec);
}

/*
 * On a crowded CPU, a stop costs a thread the rest of its timeslice, and a stop at every tick would
 * starve it. So after it has queued, it is left to run for as long, up to about one timeslice.
 */
static bool needs_time_to_run(const struct observation *latest, struct stop_state *state,
			      const struct schedstat *now)
{
	int64_t queued_nsec = now->queued_nsec - latest->schedstat.queued_nsec;
	state->was_queued = latest->activity.state == STATE_RUNNING && latest->activity.stack &&
			    queued_nsec >= LONG_QUEUE_NSEC;
	return state->was_queued &&
	       now->cpu_nsec - latest->schedstat.cpu_nsec < MIN(queued_nsec, TIMESLICE_NSEC);
}

static bool interrupt(struct stop_source *stops, const struct thread *thread)
{
	pthread_setspecific(stops->at_thread_end, stops);
	return tracer_interrupt(stops->tracer, thread->files.pid, thread->files.tid);
}

/* A thread that is followed through a call cannot leave it unseen, so it needs no stop. */
static bool sample_in_call(struct stop_source *stops, struct thread *thread,
			   const struct schedstat *now)
{
	struct sampler *sampler = stops->source.sampler;
	struct registers registers;
	if (!tracer_is_in_call(stops->tracer, thread->files.tid, &registers))
		return false;
	struct capture capture =
		capture_thread(&sampler->builder, thread, &registers, sampler->now_nsec);
	const struct raw_stack *stack = sampler_confirm(sampler, thread)
						? stack_build(&sampler->builder, &capture).stack
						: NULL;
	if (stack)
		sampler_observe_running(sampler, thread, stack, now);
	return true;
}

void stop_sample_running(struct stop_source *stops, struct thread *thread,
			 const struct schedstat *now)
{
	struct sampler *sampler = stops->source.sampler;
	const struct thread_account *account = sampler_account(sampler, thread);
	struct stop_state *state = state_of(stops, thread);
	if (sample_in_call(stops, thread, now))
		return;
	if (needs_time_to_run(&account->latest, state, now)) {
		sampler_count(sampler, STAT_VISITS_DEFERRED, 1);
		return;
	}
	state->before_stop = *now;
	if (interrupt(stops, thread)) {
		stop_collect(stops, kernel_now() + STOP_TIMEOUT_NSEC);
	} else if (errno == EPERM && sampler->time.slot - account->seen_slot > REFUSED_SLOTS &&
		   thread_files_is_traced(&thread->files)) {
		diagnostics_notice(&sampler->buffer.diagnostics, "already_traced",
				   "thread %d is traced by another program, so its running time is "
				   "counted without stacks; use --nonblocking to see them",
				   thread->files.tid);
		sampler_observe_marker(sampler, thread, "[traced by another program]", now);
	}
}

bool stop_sample_waiting(struct stop_source *stops, struct thread *thread,
			 const struct blocked_call *call)
{
	struct stop_state *state = state_of(stops, thread);
	if (!interrupt(stops, thread))
		return false;
	state->stopped_in = *call;
	stop_collect(stops, kernel_now() + STOP_TIMEOUT_NSEC);
	return true;
}

bool stop_wait_has_resumed(const struct stop_source *stops, const struct thread *thread,
			   const struct blocked_call *call, const struct schedstat *now)
{
	const struct observation *latest = &sampler_account(stops->source.sampler, thread)->latest;
	const struct stop_state *state = state_of(stops, thread);
	return state->stopped_in.sp && state->stopped_in.sp == call->sp &&
	       state->stopped_in.pc == call->pc && latest->activity.state == STATE_WAITING &&
	       now->timeslices - latest->schedstat.timeslices <= TIMESLICES_TO_RESUME;
}

void stop_restore_call(const struct stop_source *stops, const struct thread *thread,
		       struct blocked_call *call)
{
	const struct stop_state *state = state_of(stops, thread);
	if (call->number == SYS_restart_syscall && call->sp == state->cut_sp)
		call->number = state->cut_call;
}

void stop_forget_wait(struct stop_source *stops, const struct thread *thread)
{
	struct stop_state *state = state_of(stops, thread);
	state->stopped_in.sp = 0;
}

/* A remainder that outlasts the wait is ended, so that the program gets a true count. */
static void finish_repairs(struct stop_source *stops)
{
	tracer_begin_leaving(stops->tracer);
	if (!collect(stops, AWAIT_REPAIRS, kernel_now() + LAST_REPAIRS_NSEC))
		return;
	tracer_give_up_repairs(stops->tracer);
	collect(stops, AWAIT_REPAIRS, kernel_now() + LAST_REPAIRS_NSEC);
}

/* The kernel is about to detach every thread, as it also does when sprof is suspended. */
static void leave(void *argument)
{
	struct stop_source *stops = argument;
	finish_repairs(stops);
	tracer_end_leaving(stops->tracer);
}

static void init(struct source *source)
{
	struct stop_source *stops = (struct stop_source *)source;
	stops->part =
		process_table_add_thread_part(&source->sampler->table, sizeof(struct stop_state));
	stop_harm_init(&stops->harm, source->sampler);
}

static bool start(struct source *source, struct error *error)
{
	struct stop_source *stops = (struct stop_source *)source;
	const struct sampler_config *config = &source->sampler->config;
	errno = pthread_key_create(&stops->at_thread_end, leave);
	if (errno == 0)
		stops->tracer = tracer_create(config->is_launched ? config->target_pid : 0);
	return stops->tracer ||
	       error_set(error, "cannot start a thread: %s; check ulimit -u", strerror(errno));
}

static bool wait_for_stops(struct source *source, int64_t until_nsec)
{
	return collect((struct stop_source *)source, AWAIT_ALL, until_nsec);
}

static void release_stopped(struct source *source, int64_t until_nsec)
{
	stop_collect((struct stop_source *)source, until_nsec);
}

/* So that the last window tells of any harm. */
static void finish(struct source *source)
{
	struct stop_source *stops = (struct stop_source *)source;
	stop_collect(stops, kernel_now() + LAST_STOPS_NSEC);
	finish_repairs(stops);
}

static void deinit(struct source *source)
{
	struct stop_source *stops = (struct stop_source *)source;
	if (!stops->tracer)
		return;
	pthread_key_delete(stops->at_thread_end);
	tracer_destroy(stops->tracer);
}

const struct source_ops stop_source = {
	.size = sizeof(struct stop_source),
	.init = init,
	.start = start,
	.wait = wait_for_stops,
	.release = release_stopped,
	.finish = finish,
	.deinit = deinit,
};
