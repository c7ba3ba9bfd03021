#include "record/visit.h"

#include "record/ledger.h"
#include "record/perf_feed.h"
#include "record/program.h"
#include "record/sighting.h"
#include "record/stacks.h"
#include "record/stops.h"
#include "target/syscalls.h"
#include "target/tracer.h"

enum {
	GLANCE_NSEC = 50000, /* how long a thread that was running is taken to run on */
	LONG_GAP_NSEC = 100000000,
	READ_ATTEMPTS = 3,
};

static void sample_unstopped(struct sampler *sampler, struct thread *thread,
			     const struct schedstat *now)
{
	trace_id trace;
	if (stacks_read_python(sampler, thread, &trace)) {
		perf_feed_close(thread);
		thread->glance_until_nsec = sampler->tick_nsec + GLANCE_NSEC;
	} else {
		trace = perf_feed_update(sampler, thread);
	}
	if (trace)
		sighting_running(sampler, thread, trace, now);
}

static bool has_not_moved(struct sampler *sampler, struct thread *thread,
			  const struct task_call *call, struct schedstat *now)
{
	struct schedstat before = *now;
	if (!sighting_read_schedstat(sampler, thread, now))
		return false;
	if (before.turns > 0)
		return schedstat_proves_still(&before, now);
	struct task_call again;
	return task_read_call(&thread->task, &again) == TASK_WAITING && again.sp == call->sp &&
	       again.pc == call->pc;
}

/* Returns false if the thread moved while it was read. */
static bool sample_waiting(struct sampler *sampler, struct thread *thread,
			   const struct task_call *call, struct schedstat *now)
{
	struct registers registers = {0};
	struct reading reading;
	registers_set(&registers, REGISTER_SP, call->sp);
	registers_set(&registers, REGISTER_PC, call->pc);
	/* vfork keeps its return address there. */
	if (call->number != NO_SYSCALL)
		registers_set(&registers, REGISTER_ARGUMENT, call->arguments[0]);
	stacks_copy(sampler, thread, &registers, &reading);
	if (!has_not_moved(sampler, thread, call, now))
		return false;
	trace_id trace = stacks_resolve(sampler, thread, &reading);
	if (!trace)
		return false;

	bool needs_stop = reading.walked && sampler->walk.end == WALK_NEEDS_REGISTERS &&
			  !thread->process->never_stop && syscall_resumes_unseen(call->number) &&
			  has_not_moved(sampler, thread, call, now);
	if (!needs_stop || !stops_sample_waiting(sampler, thread, call))
		sighting_waiting(sampler, thread, trace, call->number, now);
	return true;
}

static bool look_at_waiting(struct sampler *sampler, struct thread *thread,
			    const struct task_call *call, struct schedstat *now)
{
	enum mode mode = sampler->settings->mode;
	bool resettled = stops_has_resettled(thread, call, now);
	thread->stopped_in.sp = 0;
	if (thread->perf)
		perf_feed_update(sampler, thread);

	if (resettled) {
		ledger_observe(sampler, thread, thread->activity, now);
		thread->still = true;
	} else if (!call->pc) {
		sighting_marker(sampler, thread, "[in the kernel]", now);
	} else if (mode == MODE_CPU || mode == MODE_HEAP) {
		sighting_waiting(sampler, thread, 0, NO_SYSCALL, now);
	} else {
		return sample_waiting(sampler, thread, call, now);
	}
	return true;
}

/* Returns false if another look is needed. */
static bool look(struct sampler *sampler, struct thread *thread, struct schedstat *now)
{
	/* All that is slow comes first, so that the state is fresh when a stop follows it. */
	struct process *process = thread->process;
	bool prepared = program_prepare(sampler, thread);
	bool pending = tracer_is_pending(sampler->tracer, thread->task.tid);
	struct task_call call;
	enum task_state state = task_read_call(&thread->task, &call);

	/* What looks like a wait may be the stop that was asked for earlier. */
	if (pending && state == TASK_WAITING) {
		stops_collect(sampler, 0);
		if (!tracer_is_pending(sampler->tracer, thread->task.tid))
			return true;
	}
	if (state == TASK_FORBIDDEN || (!prepared && state == TASK_WAITING)) {
		thread->gone = task_read_state(&thread->task) == TASK_GONE;
		if (state == TASK_FORBIDDEN && !thread->gone && !process->barrier)
			program_confirm(sampler, thread);
	}
	if (state == TASK_GONE || thread->gone) {
		thread->gone = true;
	} else if (process->barrier) {
		sighting_marker(sampler, thread, process->barrier, now);
	} else if (prepared && state == TASK_WAITING) {
		return look_at_waiting(sampler, thread, &call, now);
	} else if (prepared && state == TASK_RUNNING && !pending) {
		thread->stopped_in.sp = 0;
		if (process->never_stop)
			sample_unstopped(sampler, thread, now);
		else
			stops_sample_running(sampler, thread, now);
	}
	return true;
}

/* At the very highest rates, asking /proc each time would cost more than the Python stack does. */
static bool glance(struct sampler *sampler, struct thread *thread)
{
	trace_id trace;
	if (sampler->tick_nsec >= thread->glance_until_nsec || !thread->process->python ||
	    !stacks_read_python(sampler, thread, &trace))
		return false;
	if (trace)
		sighting_running(sampler, thread, trace, &thread->schedstat);
	return true;
}

void visit_thread(struct sampler *sampler, struct thread *thread)
{
	struct schedstat now;
	if (glance(sampler, thread) || !sighting_read_schedstat(sampler, thread, &now))
		return;
	/* Over a long gap, a thread that has not moved need not have been ready to. */
	bool long_ago =
		thread->activity.state == STATE_RUNNING &&
		(sampler->slot - thread->seen_slot - 1) * sampler->interval_nsec > LONG_GAP_NSEC;
	if (thread->still && !long_ago && schedstat_proves_still(&thread->schedstat, &now)) {
		ledger_confirm(sampler, thread);
		return;
	}

	thread->still = false;
	for (int attempt = 0; attempt < READ_ATTEMPTS && !thread->gone; attempt++)
		if (look(sampler, thread, &now))
			break;
	if (!thread->gone)
		thread->alive_slot = sampler->slot;
}
