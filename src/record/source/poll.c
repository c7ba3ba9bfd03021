#include "record/source/poll.h"

#include "record/process/thread_name.h"
#include "record/source/perf.h"
#include "record/source/stop.h"

enum {
	ASSUME_RUNNING_NSEC = 50000, /* how long a thread that was running is taken to run on */
	LONG_GAP_NSEC = 100000000,
	READ_ATTEMPTS = 3,
};

struct poll_source {
	struct source source;
	struct thread_part part;
	struct stop_source *stops;
	struct perf_source *perf;
};

struct poll_state {
	int64_t running_until_nsec; /* until then, only its runtime's frames are read */
};

extern const struct source_ops poll_source;

struct poll_source *poll_source_of(const struct sampler *sampler)
{
	return (struct poll_source *)sampler_source(sampler, &poll_source);
}

/* While a thread runs on, only its runtime's frames can be copied. */
static struct capture capture_running(struct sampler *sampler, struct thread *thread)
{
	return (struct capture){.thread = thread,
				.time_nsec = sampler->now_nsec,
				.runtime = capture_runtime(&sampler->builder, thread, false)};
}

static const struct raw_stack *build_running(struct sampler *sampler, const struct capture *capture)
{
	if (sampler->config.frame_kind == FRAMES_MIXED)
		diagnostics_notice(&sampler->buffer.diagnostics, "frames_not_mixed",
				   "without a stop, native and Python frames cannot be read at one "
				   "instant, so running threads show Python frames only");
	const struct raw_stack *stack = stack_build(&sampler->builder, capture).stack;
	/* After an exec no stack reads as whole, so only a torn one needs this check. */
	if (!stack)
		sampler_confirm(sampler, capture->thread);
	return stack;
}

static void sample_without_stop(struct poll_source *poll, struct thread *thread,
				const struct schedstat *now)
{
	struct sampler *sampler = poll->source.sampler;
	struct poll_state *state = thread_part(thread, poll->part);
	struct capture capture = capture_running(sampler, thread);
	const struct raw_stack *stack;
	if (capture.runtime.result == COPY_NO_FRAMES) {
		stack = perf_update(poll->perf, thread);
	} else {
		perf_close(poll->perf, thread);
		state->running_until_nsec = sampler->now_nsec + ASSUME_RUNNING_NSEC;
		stack = build_running(sampler, &capture);
	}
	if (stack)
		sampler_observe_running(sampler, thread, stack, now);
}

static void sample_running(struct poll_source *poll, struct thread *thread,
			   const struct schedstat *now)
{
	stop_forget_wait(poll->stops, thread);
	switch (policy_method(&poll->source.sampler->policy, thread->process)) {
	case METHOD_STOP:
		stop_sample_running(poll->stops, thread, now);
		break;
	case METHOD_PERF:
		sample_without_stop(poll, thread, now);
		break;
	}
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
	struct registers registers = {0};
	registers_set(&registers, REGISTER_SP, call->sp);
	registers_set(&registers, REGISTER_PC, call->pc);
	/* glibc's vfork keeps its return address in the first argument's register. */
	if (call->number != NO_SYSCALL)
		registers_set(&registers, REGISTER_ARGUMENT, call->arguments[0]);
	struct capture capture =
		capture_thread(&sampler->builder, thread, &registers, sampler->now_nsec);
	if (!has_not_run(sampler, thread, call, now) || !sampler_confirm(sampler, thread))
		return false;
	struct built_stack built = stack_build(&sampler->builder, &capture);
	if (!built.stack)
		return false;

	bool needs_stop = built.walk_end == WALK_NEEDS_REGISTERS &&
			  policy_method(&sampler->policy, thread->process) == METHOD_STOP &&
			  syscall_resumes_unseen(call->number) &&
			  has_not_run(sampler, thread, call, now);
	if (!needs_stop || !stop_sample_waiting(poll->stops, thread, call))
		sampler_observe_waiting(sampler, thread, built.stack, call->number, now);
	return true;
}

static bool sample_waiting(struct poll_source *poll, struct thread *thread,
			   const struct blocked_call *call, struct schedstat *now)
{
	struct sampler *sampler = poll->source.sampler;
	struct raw_activity latest = sampler_account(sampler, thread)->latest.activity;
	bool has_resumed = stop_wait_has_resumed(poll->stops, thread, call, now);
	stop_forget_wait(poll->stops, thread);
	if (perf_is_open(poll->perf, thread))
		perf_update(poll->perf, thread);

	if (has_resumed)
		sampler_observe_waiting(sampler, thread, latest.stack, latest.syscall, now);
	else if (!call->pc)
		sampler_observe_marker(sampler, thread, "[in the kernel]", now);
	else if (!sampler->config.wants_waiting_stacks)
		sampler_observe_waiting(sampler, thread, NULL, NO_SYSCALL, now);
	else
		return sample_waiting_stack(poll, thread, call, now);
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
	if (sampler->now_nsec >= state->running_until_nsec)
		return false;
	struct capture capture = capture_running(sampler, thread);
	if (capture.runtime.result == COPY_NO_FRAMES)
		return false;
	const struct raw_stack *stack = build_running(sampler, &capture);
	if (stack)
		sampler_observe_running(sampler, thread, stack,
					&sampler_account(sampler, thread)->latest.schedstat);
	return true;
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
	for (int attempt = 0; attempt < READ_ATTEMPTS && !thread->is_gone; attempt++)
		if (sample(poll, thread, &now))
			break;
	if (!thread->is_gone)
		thread_account_note_alive(time, account);
}

void poll_thread_in_tick(struct poll_source *poll, struct thread *thread)
{
	struct sampler *sampler = poll->source.sampler;
	poll_thread(poll, thread);
	/* A thread that was slow to stop must not wait for the end of the tick. */
	stop_collect(poll->stops, 0);
	thread_name_check(thread, &sampler->buffer, sampler->now_nsec);
}

static void init(struct source *source)
{
	struct poll_source *poll = (struct poll_source *)source;
	struct sampler *sampler = source->sampler;
	poll->part = process_table_add_thread_part(&sampler->table, sizeof(struct poll_state));
	poll->stops = stop_source_of(sampler);
	poll->perf = perf_source_of(sampler);
}

/* A leader that was read just as it exited can pass for a waiting thread, which never changes. */
static void check_leader(struct source *source, struct process *process)
{
	struct thread *leader = process_table_find_thread(&source->sampler->table, process->pid);
	if (leader && sampler_account(source->sampler, leader)->latest.stable)
		thread_read_state(leader);
}

const struct source_ops poll_source = {
	.size = sizeof(struct poll_source),
	.init = init,
	.refresh = check_leader,
};
