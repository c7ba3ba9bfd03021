#include "record/source/poll.h"

#include "base/cleanup.h"
#include "record/process/thread_name.h"
#include "record/source/hold.h"
#include "record/source/inherited.h"
#include "record/source/perf.h"
#include "record/source/rings.h"
#include "record/source/stop.h"
#include "record/source/waits.h"

enum {
	ASSUME_RUNNING_NSEC = 50000, /* how long a thread that was running is taken to run on */
	LONG_GAP_NSEC = 100000000,
	STARTUP_NSEC = 200000000, /* of CPU time, in which an interpreter is entered many times */
	READ_ATTEMPTS = 3,
	METHOD_ATTEMPTS = 4,
	MANY_SWITCHES = 8,
	RECHECK_SLOTS = 32,
	AGE_DIVISOR = 32,	/* an exec or an exit spoils the samples since the last poll */
	TIMESLICES_A_SLEEP = 4, /* the others may be short preemptions, such as sprof's own */
};

struct poll_source {
	struct source source;
	struct thread_part part;
	struct stop_source *stops;
	struct rings_source *rings;
	struct perf_source *perf;
	struct hold_source *holds;
	struct inherited_source *inherited;
	struct waits_source *waits;
};

struct poll_state {
	int64_t running_until_nsec; /* until then, only its runtime's frames are read */
	int64_t due_nsec;	    /* until then, ticks leave it alone */
	int64_t timeslices; /* these two as of the last time that it was found to have queued */
	int64_t sleeps;
	bool has_slept; /* before that */
	int64_t recheck_slot;
};

extern const struct source_ops poll_source;

struct poll_source *poll_source_of(const struct sampler *sampler)
{
	return (struct poll_source *)sampler_source(sampler, &poll_source);
}

static void note_unmixed_frames(struct sampler *sampler)
{
	if (sampler->config.frame_kind == FRAMES_MIXED)
		diagnostics_notice(
			&sampler->buffer.diagnostics, "frames_not_mixed",
			"without a stop, or a hold and perf events, native and interpreted "
			"frames cannot be read at one instant, so running threads show "
			"interpreted frames only");
}

static void note_missing_kernel_frames(struct sampler *sampler, const struct thread *thread)
{
	if (sampler->config.shows_kernel &&
	    !rings_thread_is_exiting(rings_source_of(sampler), thread))
		diagnostics_notice(
			&sampler->buffer.diagnostics, "no_kernel_frames",
			"thread %d is read without a perf sample, so it has kernel frames "
			"only while it waits; --frames native gives them",
			thread->files.tid);
}

static void note_alternation(struct sampler *sampler, const struct thread *thread,
			     const struct schedstat *now)
{
	if (now->cpu_nsec > STARTUP_NSEC &&
	    history_alternates_often(sampler_history(sampler, thread)))
		diagnostics_notice(&sampler->buffer.diagnostics, "alternating_thread",
				   "thread %d enters and leaves its interpreter so often that, "
				   "without a hold or a stop, its time outside is undercounted; "
				   "the default sampling shows it",
				   thread->files.tid);
}

/* Returns false if the thread has no runtime's frames. */
static bool sample_unheld(struct poll_source *poll, struct thread *thread,
			  const struct schedstat *now)
{
	struct sampler *sampler = poll->source.sampler;
	struct capture capture =
		capture_runtime_alone(&sampler->builder, thread, sampler->now_nsec, false);
	bool has_frames = capture.runtime.result != COPY_NO_FRAMES;
	history_note_runtime_frames(sampler_history(sampler, thread), has_frames);
	if (!has_frames) {
		note_alternation(sampler, thread, now);
		return false;
	}
	sampler_count(sampler, STAT_UNHELD_READS, 1);
	const struct raw_stack *stack = stack_build(&sampler->builder, &capture).stack;
	/* After an exec no stack reads as whole, so only a torn one needs the check. */
	if (stack)
		sampler_observe_running(sampler, thread, stack, now);
	else
		sampler_confirm(sampler, thread);
	return true;
}

static void sample_without_stack(struct poll_source *poll, struct thread *thread,
				 const struct schedstat *now)
{
	struct sampler *sampler = poll->source.sampler;
	if (rings_thread_is_exiting(poll->rings, thread) || !sampler_confirm(sampler, thread))
		return;
	rings_explain_lack(poll->rings, thread);
	sampler_observe_running(
		sampler, thread,
		stack_table_marker(&sampler->buffer.stacks, "[no perf event]", true), now);
}

/* Returns false if the method has learned something that may call for another. */
static bool sample_by(struct poll_source *poll, enum method method, struct thread *thread,
		      const struct schedstat *now)
{
	struct sampler *sampler = poll->source.sampler;
	struct poll_state *state = thread_part(thread, poll->part);
	if (method != METHOD_PERF_PERIODIC && method != METHOD_PERF_ONE_SHOT)
		perf_close(poll->perf, thread);
	if (method == METHOD_HOLD || method == METHOD_UNHELD)
		note_unmixed_frames(sampler);
	if (method == METHOD_HOLD || method == METHOD_UNHELD || method == METHOD_STOP)
		note_missing_kernel_frames(sampler, thread);

	switch (method) {
	case METHOD_PERF_PERIODIC:
		return perf_sample_running(poll->perf, thread, PERF_PERIODIC, now);
	case METHOD_PERF_ONE_SHOT:
		return perf_sample_running(poll->perf, thread, PERF_ONE_SHOT, now);
	case METHOD_INHERITED:
		inherited_sample_running(poll->inherited, thread, now);
		break;
	case METHOD_HOLD:
		return hold_sample(poll->holds, thread, now);
	case METHOD_HOLD_AT_SAMPLE:
		return hold_sample_with_registers(poll->holds, thread, now);
	case METHOD_HOLD_AT_SWITCH:
		return hold_sample_at_switch(poll->holds, thread, now);
	case METHOD_UNHELD:
		state->running_until_nsec = sampler->now_nsec + ASSUME_RUNNING_NSEC;
		return sample_unheld(poll, thread, now);
	case METHOD_STOP:
		history_note_stop(sampler_history(sampler, thread));
		state->timeslices = 0; /* a stop counts as a sleep */
		if (!rings_thread_is_exiting(poll->rings, thread))
			stop_sample_running(poll->stops, thread, now);
		break;
	case METHOD_NONE:
		sample_without_stack(poll, thread, now);
		break;
	}
	return true;
}

/* The methods that read a runtime's frames tell when there are none any more. */
static void look_for_runtime_frames(struct sampler *sampler, const struct thread *thread)
{
	struct thread_history *history = sampler_history(sampler, thread);
	if (!history->has_runtime_frames &&
	    policy_considers_runtimes(&sampler->policy, thread->process))
		history_note_runtime_frames(
			history,
			capture_runtime(&sampler->builder, thread, false).result != COPY_NO_FRAMES);
}

static void sample_running(struct poll_source *poll, struct thread *thread,
			   const struct schedstat *now)
{
	struct sampler *sampler = poll->source.sampler;
	stop_forget_wait(poll->stops, thread);
	perf_collect(poll->perf, thread);
	/* Collecting may have found an exec. */
	if (!sampler_prepare(sampler, thread))
		return;
	history_note_schedstat(sampler_history(sampler, thread), now,
			       sampler->config.interval_nsec);
	look_for_runtime_frames(sampler, thread);
	for (int attempt = 0; attempt < METHOD_ATTEMPTS; attempt++)
		if (sample_by(poll, policy_method(&sampler->policy, thread), thread, now))
			break;
}

/* Reads `now` again. */
static bool has_not_run(struct sampler *sampler, struct thread *thread,
			const struct blocked_call *call, struct schedstat *now)
{
	struct schedstat before = *now;
	if (!sampler_read_schedstat(sampler, thread, now))
		return false;
	if (before.timeslices > 0)
		return schedstat_proves_no_run(&before, now);
	struct blocked_call again;
	return thread_read_call(thread, &again) == THREAD_WAITING && again.sp == call->sp &&
	       again.pc == call->pc;
}

/* Returns false if the thread ran while it was read. */
static bool sample_waiting_stack(struct poll_source *poll, struct thread *thread,
				 const struct blocked_call *call, struct schedstat *now)
{
	struct sampler *sampler = poll->source.sampler;
	waits_read(poll->waits, thread, call);
	struct registers registers = {0};
	registers_set(&registers, REGISTER_SP, call->sp);
	registers_set(&registers, REGISTER_PC, call->pc);
	/* glibc's vfork keeps its return address in the first argument's register. */
	if (call->number != NO_SYSCALL)
		registers_set(&registers, REGISTER_ARGUMENT, call->arguments[0]);
	struct capture capture =
		capture_thread(&sampler->builder, thread, &registers, sampler->now_nsec);
	AUTO_FREE char *kernel_text =
		sampler->config.shows_kernel
			? kernel_stack_read(thread->files.pid, thread->files.tid)
			: NULL;
	capture.kernel_text = kernel_text;
	if (!has_not_run(sampler, thread, call, now) || !sampler_confirm(sampler, thread))
		return false;
	struct built_stack built = stack_build(&sampler->builder, &capture);
	if (!built.stack)
		return false;

	bool needs_stop = built.walk_end == WALK_NEEDS_REGISTERS && !kernel_text &&
			  syscall_resumes_unseen(call->number) &&
			  policy_may_stop(&sampler->policy, thread->process) &&
			  has_not_run(sampler, thread, call, now);
	if (!needs_stop || !stop_sample_waiting(poll->stops, thread, call))
		sampler_observe_waiting(sampler, thread,
					waits_label(poll->waits, thread, built.stack), call->number,
					now);
	return true;
}

static bool sample_waiting(struct poll_source *poll, struct thread *thread,
			   struct blocked_call *call, struct schedstat *now)
{
	struct sampler *sampler = poll->source.sampler;
	struct raw_activity latest = sampler_account(sampler, thread)->latest.activity;
	bool has_resumed = stop_wait_has_resumed(poll->stops, thread, call, now);
	stop_forget_wait(poll->stops, thread);
	stop_restore_call(poll->stops, thread, call);
	perf_collect(poll->perf, thread);

	if (has_resumed) {
		waits_read(poll->waits, thread, call);
		sampler_observe_waiting(sampler, thread, latest.stack, latest.syscall, now);
	} else if (!call->pc) {
		sampler_observe_marker(sampler, thread, IN_THE_KERNEL, now);
	} else if (!sampler->config.wants_waiting_stacks) {
		sampler_observe_waiting(sampler, thread, NULL, NO_SYSCALL, now);
	} else {
		return sample_waiting_stack(poll, thread, call, now);
	}
	return true;
}

/* Where waits get no stacks, the program of a process that only waits need never be read. */
static bool sample_unprepared(struct sampler *sampler, struct thread *thread,
			      const struct schedstat *now)
{
	const struct program *program = &thread->process->program;
	struct blocked_call call;
	if (sampler->config.wants_waiting_stacks || program->space || program->unreadable ||
	    thread_read_call(thread, &call) != THREAD_WAITING || !call.pc)
		return false;
	sampler_observe_waiting(sampler, thread, NULL, NO_SYSCALL, now);
	return true;
}

/* Returns false if the thread has to be read again. */
static bool sample(struct poll_source *poll, struct thread *thread, struct schedstat *now)
{
	/* All that is slow comes first, so that the state is fresh when a stop follows it. */
	struct sampler *sampler = poll->source.sampler;
	const struct program *program = &thread->process->program;
	bool prepared = sampler_prepare(sampler, thread);
	bool pending = stop_is_pending(poll->stops, thread);
	struct blocked_call call;
	enum thread_state state = thread_read_call(thread, &call);

	/* What looks like a wait may be the stop that was asked for earlier. */
	if (pending && state == THREAD_WAITING) {
		stop_collect(poll->stops, 0);
		if (!stop_is_pending(poll->stops, thread))
			return true;
	}
	/* A zombie looks like either of these. Being refused can also mean a setuid exec. */
	if (state == THREAD_FORBIDDEN || (!prepared && state == THREAD_WAITING)) {
		thread_read_state(thread);
		if (state == THREAD_FORBIDDEN && !thread->is_gone && !program->unreadable)
			sampler_confirm(sampler, thread);
	}
	if (thread->is_gone)
		return true;
	if (program->unreadable)
		sampler_observe_marker(sampler, thread, program->unreadable, now);
	else if (prepared && state == THREAD_WAITING)
		return sample_waiting(poll, thread, &call, now);
	else if (prepared && state == THREAD_RUNNING && !pending)
		sample_running(poll, thread, now);
	return true;
}

/* At the very highest rates, asking /proc each time would cost more than a runtime's stack does. */
static bool sample_assuming_running(struct poll_source *poll, struct thread *thread)
{
	struct sampler *sampler = poll->source.sampler;
	const struct poll_state *state = thread_part(thread, poll->part);
	return sampler->now_nsec < state->running_until_nsec &&
	       sample_unheld(poll, thread, &sampler_account(sampler, thread)->latest.schedstat);
}

static bool is_unchanged(const struct time_accounting *time, const struct thread_account *account,
			 const struct schedstat *now)
{
	/* A thread that was ready to run, and has not for this long, may have been suspended. */
	const struct observation *latest = &account->latest;
	bool is_stale = latest->activity.state == STATE_RUNNING &&
			(time->slot - account->seen_slot - 1) * time->interval_nsec > LONG_GAP_NSEC;
	return latest->stable && !is_stale && schedstat_proves_no_run(&latest->schedstat, now);
}

/*
 * A perf sample shows only where the thread had a CPU. If it was preempted, that is also where it
 * was queued; if it goes to sleep, between two ticks, it is not.
 */
static void check_for_sleep(struct poll_source *poll, struct thread *thread,
			    const struct schedstat *now)
{
	struct sampler *sampler = poll->source.sampler;
	struct thread_account *account = sampler_account(sampler, thread);
	struct poll_state *state = thread_part(thread, poll->part);
	if (account->latest.activity.state != STATE_RUNNING ||
	    now->timeslices == state->timeslices ||
	    !thread_account_was_off_cpu(&sampler->time, account) ||
	    !rings_find(poll->rings, thread))
		return;
	/* Of a thread that switches all the time, the last answer holds for a while. */
	int64_t switches = now->timeslices - state->timeslices;
	if (switches < MANY_SWITCHES || sampler->time.slot >= state->recheck_slot) {
		int64_t sleeps = thread_files_read_voluntary_switches(&thread->files);
		state->has_slept = state->timeslices > 0 &&
				   TIMESLICES_A_SLEEP * (sleeps - state->sleeps) >= switches;
		state->timeslices = now->timeslices;
		state->sleeps = sleeps;
		state->recheck_slot = sampler->time.slot + RECHECK_SLOTS;
	}
	if (state->has_slept)
		thread_account_note_sleep(account);
}

void poll_thread(struct poll_source *poll, struct thread *thread)
{
	struct sampler *sampler = poll->source.sampler;
	struct time_accounting *time = &sampler->time;
	struct thread_account *account = sampler_account(sampler, thread);
	struct schedstat now;
	if (sample_assuming_running(poll, thread) || !sampler_read_schedstat(sampler, thread, &now))
		return;
	if (is_unchanged(time, account, &now)) {
		thread_account_confirm(time, account, time->slot);
		return;
	}

	thread_account_invalidate(account);
	if (!stop_is_pending(poll->stops, thread))
		waits_forget(poll->waits, thread);
	check_for_sleep(poll, thread, &now);
	for (int attempt = 0; attempt < READ_ATTEMPTS && !thread->is_gone; attempt++)
		if (sample_unprepared(sampler, thread, &now) || sample(poll, thread, &now))
			break;
	if (!thread->is_gone)
		thread_account_note_alive(time, account);
}

/* CPU time needs no poll at each tick while a periodic event keeps the thread's stacks. */
static void plan_next_poll(struct poll_source *poll, struct thread *thread)
{
	const struct sampler *sampler = poll->source.sampler;
	const struct thread_account *account = sampler_account(sampler, thread);
	struct poll_state *state = thread_part(thread, poll->part);
	if (sampler->config.weighting != WEIGH_CPU_TIME || sampler->table.idle.count == 0 ||
	    account->latest.activity.state != STATE_RUNNING)
		return;
	int64_t age_nsec = MIN(account->cpu_nsec, sampler->now_nsec - sampler->time.start_nsec);
	state->due_nsec = sampler->now_nsec + MIN(poll_span_nsec(poll, thread),
						  MIN(age_nsec / AGE_DIVISOR, LONG_GAP_NSEC));
}

int64_t poll_due_nsec(const struct poll_source *poll, const struct thread *thread)
{
	const struct poll_state *state = thread_part(thread, poll->part);
	return inherited_covers_poll(poll->inherited, thread) ? INT64_MAX : state->due_nsec;
}

void poll_thread_in_tick(struct poll_source *poll, struct thread *thread)
{
	struct sampler *sampler = poll->source.sampler;
	if (poll_due_nsec(poll, thread) > sampler->now_nsec)
		return;
	poll_thread(poll, thread);
	plan_next_poll(poll, thread);
	/* A thread that was slow to stop must not wait for the end of the tick. */
	stop_collect(poll->stops, 0);
	thread_name_check(thread, &sampler->buffer, sampler->now_nsec);
}

int64_t poll_span_nsec(struct poll_source *poll, struct thread *thread)
{
	struct sampler *sampler = poll->source.sampler;
	const struct observation *latest = &sampler_account(sampler, thread)->latest;
	if (thread->is_gone || stop_is_pending(poll->stops, thread))
		return 0;
	if (latest->activity.state == STATE_WAITING)
		return latest->stable ? INT64_MAX : 0;
	const struct perf_ring *ring = rings_find(poll->rings, thread);
	/* Only a poll sees that a thread has entered a runtime's code. */
	if (!ring || program_has_runtime(thread) ||
	    policy_method(&sampler->policy, thread) != METHOD_PERF_PERIODIC)
		return 0;
	return perf_ring_span_nsec(ring);
}

bool poll_catch_up(struct poll_source *poll, struct thread *thread)
{
	struct sampler *sampler = poll->source.sampler;
	struct thread_account *account = sampler_account(sampler, thread);
	if (account->latest.activity.state == STATE_WAITING) {
		thread_account_confirm(&sampler->time, account, sampler->time.slot);
		return true;
	}
	struct schedstat now = account->latest.schedstat;
	sampler_read_schedstat(sampler, thread, &now);
	thread_account_note_alive(&sampler->time, account);
	thread_name_check(thread, &sampler->buffer, sampler->now_nsec);
	return perf_catch_up(poll->perf, thread, &now);
}

static void init(struct source *source)
{
	struct poll_source *poll = (struct poll_source *)source;
	struct sampler *sampler = source->sampler;
	poll->part = process_table_add_thread_part(&sampler->table, sizeof(struct poll_state));
	poll->stops = stop_source_of(sampler);
	poll->rings = rings_source_of(sampler);
	poll->perf = perf_source_of(sampler);
	poll->holds = hold_source_of(sampler);
	poll->waits = waits_source_of(sampler);
	poll->inherited = inherited_source_of(sampler);
}

/* A leader that was read just as it exited can pass for a waiting thread, which never changes. */
static void check_leader(struct sampler *sampler, const struct process *process)
{
	struct thread *leader = process_table_find_thread(&sampler->table, process->pid);
	if (leader && sampler_account(sampler, leader)->latest.stable)
		thread_read_state(leader);
}

/* A thread that is woken but starved would pass for a waiting one until it gets a CPU. */
static void check_for_wake(struct sampler *sampler, struct thread *thread)
{
	const struct thread_account *account = sampler_account(sampler, thread);
	struct observation latest = account->latest;
	struct blocked_call call;
	struct schedstat now;
	if (thread_account_waits(account) && thread_read_call(thread, &call) == THREAD_RUNNING &&
	    thread_read_schedstat(thread, &now) && schedstat_proves_no_run(&latest.schedstat, &now))
		sampler_observe(sampler, thread,
				&(struct observation){queued_in(latest.activity.stack), now, true});
}

static void refresh(struct source *source, struct process *process)
{
	struct sampler *sampler = source->sampler;
	check_leader(sampler, process);
	if (sampler->config.weighting == WEIGH_ELAPSED_TIME)
		array_for_each (thread, &process->active)
			check_for_wake(sampler, *thread);
}

const struct source_ops poll_source = {
	.size = sizeof(struct poll_source),
	.init = init,
	.refresh = refresh,
};
