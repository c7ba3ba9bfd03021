#include "record/visit.h"

#include "base/clock.h"
#include "record/ledger.h"
#include "record/perf_feed.h"
#include "record/program.h"
#include "record/rss_tracker.h"
#include "record/stacks.h"
#include "target/syscalls.h"
#include "target/tracer.h"
#include "target/transfers.h"

#include <errno.h>
#include <stdio.h>

enum {
	STOP_PATIENCE_NSEC = 100000, /* then the tick goes on, and the thread stays pending */
	GLANCE_NSEC = 50000,	     /* how long a thread that was running is taken to run on */
	LONG_GAP_NSEC = 100000000,
	CROWDED_NSEC = 1000000,
	TURN_NSEC = 3500000,
	READ_ATTEMPTS = 3,
	REFUSED_SLOTS = 4,   /* a seize fails once for many reasons, but for long only for a few */
	RESETTLING_TURNS = 2 /* what a thread needs to get back into the call that it was in */
};

static bool read_schedstat(struct sampler *sampler, struct thread *thread, struct schedstat *now)
{
	thread->gone |= !task_read_schedstat(&thread->task, now);
	if (!thread->gone)
		ledger_note_cpu(sampler, thread, now);
	return !thread->gone;
}

static void saw_running(struct sampler *sampler, struct thread *thread, trace_id trace,
			const struct schedstat *now)
{
	ledger_observe(sampler, thread, (struct activity){.stack = trace, .state = STATE_RUNNING},
		       now);
	if (sampler->rss)
		rss_tracker_saw_running(sampler->rss, thread);
}

static void saw_waiting(struct sampler *sampler, struct thread *thread, trace_id trace, long call,
			const struct schedstat *now)
{
	char number[32];
	const char *name = syscall_name(call);
	if (!name && call != NO_SYSCALL) {
		snprintf(number, sizeof number, "syscall_%ld", call);
		name = number;
	}
	struct activity activity = {
		.stack = trace,
		.state = STATE_WAITING,
		.syscall = name ? journal_word(sampler->journal, name) : 0,
	};
	ledger_observe(sampler, thread, activity, now);
	thread->still = true;
}

/* The stack cannot be had, but the time still counts. */
static void saw_marker(struct sampler *sampler, struct thread *thread, const char *marker,
		       const struct schedstat *now)
{
	enum task_state state = task_read_state(&thread->task);
	trace_id trace = journal_marker_trace(sampler->journal, marker, true);
	if (state == TASK_RUNNING)
		saw_running(sampler, thread, trace, now);
	else if (state == TASK_WAITING)
		saw_waiting(sampler, thread, trace, NO_SYSCALL, now);
	else
		thread->gone = true;
}

static bool interrupt(struct sampler *sampler, struct thread *thread)
{
	return tracer_interrupt(sampler->tracer, thread->task.pid, thread->task.tid);
}

/*
 * A thread that has woken and still waits for a CPU stops on its way out of its sleep. The CPU
 * time that it used before that sleep must not be charged there.
 */
static bool was_waking(const struct thread *thread, const struct stop *stop,
		       const struct schedstat *stopped)
{
	bool slept = thread->activity.state == STATE_WAITING ||
		     stopped->turns - thread->schedstat.turns > RESETTLING_TURNS;
	return slept && stopped->turns != thread->before_stop.turns &&
	       syscall_may_sleep(stop->call.number);
}

static void release(struct sampler *sampler, struct thread *thread, const struct stop *stop)
{
	tracer_release(sampler->tracer, stop);
	sampler->stopped_nsec += now_nsec() - stop->since_nsec;
	journal_add_stat(sampler->journal, STAT_STOPS, 1);
	journal_add_stat(sampler->journal, STAT_STOP_USEC,
			 (uint64_t)(sampler->stopped_nsec / NSEC_PER_USEC));
	sampler->stopped_nsec %= NSEC_PER_USEC;
	journal_add_stat(sampler->journal, STAT_CALLS_RESTARTED, stop->restarted);

	/* With a signal on its way, the transfer would have been cut anyway. */
	if (thread && !stop->signal && transfer_was_cut(stop->tid, &stop->call)) {
		journal_add_stat(sampler->journal, STAT_SHORT_TRANSFERS, 1);
		program_spare(sampler, thread->process, "short_transfer",
			      "a stop made a large read or write return early");
	}
}

static void sample_stopped(struct sampler *sampler, struct thread *thread, const struct stop *stop)
{
	struct reading reading;
	struct schedstat now = thread->before_stop;
	bool counts_cpu = sampler->settings->mode == MODE_CPU;
	bool waits = thread->stopped_in.sp == stop->registers.values[REGISTER_SP];

	/* Where CPUs are scarce, a reading from within the stop can spare the thread the next one.
	 */
	bool exact = stop->late || thread->crowded || waits || sampler->running_threads > 1 ||
		     stop->call.number >= 0;
	stacks_copy(sampler, thread, &stop->registers, &reading);
	if (exact)
		read_schedstat(sampler, thread, &now);
	release(sampler, thread, stop);
	if (!exact && (counts_cpu || thread->seen_slot + 1 < sampler->slot))
		read_schedstat(sampler, thread, &now);
	if (thread->gone)
		return;

	if (counts_cpu && was_waking(thread, stop, &now)) {
		saw_waiting(sampler, thread, 0, NO_SYSCALL, &now);
		return;
	}
	trace_id trace = stacks_resolve(sampler, thread, &reading);
	if (!trace)
		return;
	if (waits) {
		saw_waiting(sampler, thread, trace, thread->stopped_in.number, &now);
	} else {
		saw_running(sampler, thread, trace, &now);
		thread->still = exact;
	}
}

bool visit_collect_stops(struct sampler *sampler, int64_t until_nsec)
{
	struct stop stop;
	while (tracer_next_stop(sampler->tracer, until_nsec, &stop)) {
		struct thread *thread = map_get(&sampler->threads, (uint64_t)stop.tid);
		if (thread && stop.readable && !thread->process->barrier) {
			sample_stopped(sampler, thread, &stop);
			continue;
		}
		release(sampler, NULL, &stop);
		if (thread)
			program_confirm(sampler, thread);
	}
	return tracer_any_pending(sampler->tracer);
}

/*
 * On a crowded CPU, a stop costs a thread the rest of its turn, and a stop at every tick would
 * starve it. So after such a wait it is left to run for as long, up to about one turn.
 */
static bool is_owed_a_turn(struct thread *thread, const struct schedstat *now)
{
	int64_t queued_nsec = now->queued_nsec - thread->schedstat.queued_nsec;
	thread->crowded = thread->activity.state == STATE_RUNNING && thread->activity.stack &&
			  queued_nsec >= CROWDED_NSEC;
	return thread->crowded &&
	       now->cpu_nsec - thread->schedstat.cpu_nsec < MIN(queued_nsec, TURN_NSEC);
}

static void stop_for_sample(struct sampler *sampler, struct thread *thread,
			    const struct schedstat *now)
{
	if (is_owed_a_turn(thread, now)) {
		journal_add_stat(sampler->journal, STAT_VISITS_DEFERRED, 1);
		return;
	}
	thread->before_stop = *now;
	if (interrupt(sampler, thread)) {
		visit_collect_stops(sampler, now_nsec() + STOP_PATIENCE_NSEC);
	} else if (errno == EPERM && sampler->slot - thread->seen_slot > REFUSED_SLOTS &&
		   task_is_traced(&thread->task)) {
		journal_notice(sampler->journal, "already_traced",
			       "thread %d is traced by another program, so its running time is "
			       "counted without stacks; use --nonblocking to see them",
			       thread->task.tid);
		saw_marker(sampler, thread, "[traced by another program]", now);
	}
}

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
		saw_running(sampler, thread, trace, now);
}

static bool has_not_moved(struct sampler *sampler, struct thread *thread,
			  const struct task_call *call, struct schedstat *now)
{
	struct schedstat before = *now;
	if (!read_schedstat(sampler, thread, now))
		return false;
	if (before.turns > 0)
		return schedstat_proves_still(&before, now);
	struct task_call again;
	return task_read_call(&thread->task, &again) == TASK_WAITING && again.sp == call->sp &&
	       again.pc == call->pc;
}

/* Whether a thread that was stopped for its registers has merely gone back to that same wait. */
static bool has_resettled(const struct thread *thread, const struct task_call *call,
			  const struct schedstat *now)
{
	return thread->stopped_in.sp && thread->activity.state == STATE_WAITING &&
	       thread->stopped_in.sp == call->sp && thread->stopped_in.pc == call->pc &&
	       now->turns - thread->schedstat.turns <= RESETTLING_TURNS;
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

	if (reading.walked && sampler->walk.end == WALK_NEEDS_REGISTERS &&
	    !thread->process->never_stop && syscall_resumes_unseen(call->number) &&
	    has_not_moved(sampler, thread, call, now) && interrupt(sampler, thread)) {
		thread->stopped_in = *call;
		visit_collect_stops(sampler, now_nsec() + STOP_PATIENCE_NSEC);
	} else {
		saw_waiting(sampler, thread, trace, call->number, now);
	}
	return true;
}

static bool look_at_waiting(struct sampler *sampler, struct thread *thread,
			    const struct task_call *call, struct schedstat *now)
{
	enum mode mode = sampler->settings->mode;
	bool resettled = has_resettled(thread, call, now);
	thread->stopped_in.sp = 0;
	if (thread->perf)
		perf_feed_update(sampler, thread);

	if (resettled) {
		ledger_observe(sampler, thread, thread->activity, now);
		thread->still = true;
	} else if (!call->pc) {
		saw_marker(sampler, thread, "[in the kernel]", now);
	} else if (mode == MODE_CPU || mode == MODE_HEAP) {
		saw_waiting(sampler, thread, 0, NO_SYSCALL, now);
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
		visit_collect_stops(sampler, 0);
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
		saw_marker(sampler, thread, process->barrier, now);
	} else if (prepared && state == TASK_WAITING) {
		return look_at_waiting(sampler, thread, &call, now);
	} else if (prepared && state == TASK_RUNNING && !pending) {
		thread->stopped_in.sp = 0;
		if (process->never_stop)
			sample_unstopped(sampler, thread, now);
		else
			stop_for_sample(sampler, thread, now);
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
		saw_running(sampler, thread, trace, &thread->schedstat);
	return true;
}

void visit_thread(struct sampler *sampler, struct thread *thread)
{
	struct schedstat now;
	if (glance(sampler, thread) || !read_schedstat(sampler, thread, &now))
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
