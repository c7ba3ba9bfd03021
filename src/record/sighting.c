#include "record/sighting.h"

#include "record/ledger.h"
#include "record/rss_tracker.h"
#include "target/syscalls.h"

#include <stdio.h>

bool sighting_read_schedstat(struct sampler *sampler, struct thread *thread, struct schedstat *now)
{
	thread->gone |= !task_read_schedstat(&thread->task, now);
	if (!thread->gone)
		ledger_note_cpu(sampler, thread, now);
	return !thread->gone;
}

void sighting_running(struct sampler *sampler, struct thread *thread, trace_id trace,
		      const struct schedstat *now)
{
	ledger_observe(sampler, thread, (struct activity){.stack = trace, .state = STATE_RUNNING},
		       now);
	if (sampler->rss)
		rss_tracker_saw_running(sampler->rss, thread);
}

void sighting_waiting(struct sampler *sampler, struct thread *thread, trace_id trace, long call,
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

void sighting_marker(struct sampler *sampler, struct thread *thread, const char *marker,
		     const struct schedstat *now)
{
	enum task_state state = task_read_state(&thread->task);
	trace_id trace = journal_marker_trace(sampler->journal, marker, true);
	if (state == TASK_RUNNING)
		sighting_running(sampler, thread, trace, now);
	else if (state == TASK_WAITING)
		sighting_waiting(sampler, thread, trace, NO_SYSCALL, now);
	else
		thread->gone = true;
}
