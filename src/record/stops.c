#include "record/stops.h"

#include "base/clock.h"
#include "record/program.h"
#include "record/sighting.h"
#include "record/stacks.h"
#include "target/syscalls.h"
#include "target/tracer.h"
#include "target/transfers.h"

#include <errno.h>

enum {
	STOP_PATIENCE_NSEC = 100000, /* then the tick goes on, and the thread stays pending */
	CROWDED_NSEC = 1000000,
	TURN_NSEC = 3500000,
	REFUSED_SLOTS = 4,   /* a seize fails once for many reasons, but for long only for a few */
	RESETTLING_TURNS = 2 /* what a thread needs to get back into the call that it was in */
};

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
	sampler->stopped_nsec += kernel_now() - stop->since_nsec;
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

	/* Where CPUs are scarce, a reading within the stop can spare the thread the next one. */
	bool exact = stop->late || thread->crowded || waits || sampler->running_threads > 1 ||
		     stop->call.number >= 0;
	stacks_copy(sampler, thread, &stop->registers, &reading);
	if (exact)
		sighting_read_schedstat(sampler, thread, &now);
	release(sampler, thread, stop);
	if (!exact && (counts_cpu || thread->seen_slot + 1 < sampler->slot))
		sighting_read_schedstat(sampler, thread, &now);
	if (thread->gone)
		return;

	if (counts_cpu && was_waking(thread, stop, &now)) {
		sighting_waiting(sampler, thread, 0, NO_SYSCALL, &now);
		return;
	}
	trace_id trace = stacks_resolve(sampler, thread, &reading);
	if (!trace)
		return;
	if (waits) {
		sighting_waiting(sampler, thread, trace, thread->stopped_in.number, &now);
	} else {
		sighting_running(sampler, thread, trace, &now);
		thread->still = exact;
	}
}

bool stops_collect(struct sampler *sampler, int64_t until_nsec)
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

void stops_sample_running(struct sampler *sampler, struct thread *thread,
			  const struct schedstat *now)
{
	if (is_owed_a_turn(thread, now)) {
		journal_add_stat(sampler->journal, STAT_VISITS_DEFERRED, 1);
		return;
	}
	thread->before_stop = *now;
	if (interrupt(sampler, thread)) {
		stops_collect(sampler, kernel_now() + STOP_PATIENCE_NSEC);
	} else if (errno == EPERM && sampler->slot - thread->seen_slot > REFUSED_SLOTS &&
		   task_is_traced(&thread->task)) {
		diagnostics_notice(journal_diagnostics(sampler->journal), "already_traced",
				   "thread %d is traced by another program, so its running time is "
				   "counted without stacks; use --nonblocking to see them",
				   thread->task.tid);
		sighting_marker(sampler, thread, "[traced by another program]", now);
	}
}

bool stops_sample_waiting(struct sampler *sampler, struct thread *thread,
			  const struct task_call *call)
{
	if (!interrupt(sampler, thread))
		return false;
	thread->stopped_in = *call;
	stops_collect(sampler, kernel_now() + STOP_PATIENCE_NSEC);
	return true;
}

bool stops_has_resettled(const struct thread *thread, const struct task_call *call,
			 const struct schedstat *now)
{
	return thread->stopped_in.sp && thread->activity.state == STATE_WAITING &&
	       thread->stopped_in.sp == call->sp && thread->stopped_in.pc == call->pc &&
	       now->turns - thread->schedstat.turns <= RESETTLING_TURNS;
}
