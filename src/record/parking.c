#include "record/parking.h"

#include "base/clock.h"
#include "record/census.h"
#include "record/ledger.h"
#include "record/perf_feed.h"
#include "record/visit.h"

#include <string.h>

enum {
	ALWAYS_ACTIVE = 4, /* so few cost less to poll than the clock does */
	IDLE_POLLS = 2000, /* in vain, over all of a process's threads, before they are parked */
	AUDIT_RARITY = 16, /* audits take at most one part in this many of the time */
};

#define MOST_PATIENCE_NSEC (2 * NSEC_PER_SEC)
#define QUIET_AUDIT_NSEC (100 * NSEC_PER_MSEC)

void parking_park_idle(struct process *process)
{
	if (!process->has_clock || process->active.count <= ALWAYS_ACTIVE)
		return;
	int64_t usual_patience = IDLE_POLLS / (int64_t)process->active.count + 1;
	for (size_t i = process->active.count; i-- > 0 && process->active.count > ALWAYS_ACTIVE;) {
		struct thread *thread = process->active.items[i];
		int64_t idle_slots = thread->seen_slot - thread->changed_slot;
		if (thread->gone || !thread->still || thread->activity.state != STATE_WAITING ||
		    idle_slots < MAX(usual_patience, thread->patience_slots))
			continue;
		array_swap_remove(&process->active, i);
		array_push(&process->parked, thread);
		thread->parked = true;
		task_rest(&thread->task);
		perf_feed_close(thread);
	}
}

static void check_parked(struct sampler *sampler, struct process *process, size_t index)
{
	struct thread **slot = &process->parked.items[index], *thread = *slot;
	int64_t idle_since = thread->changed_slot;
	visit_thread(sampler, thread);
	census_check_name(sampler, thread);
	if (thread->still && thread->changed_slot == idle_since && !thread->gone)
		return;

	if (thread->gone)
		thread->seen_slot = MAX(thread->seen_slot, sampler->slot - 1);
	/* A thread that wakes regularly stays in sight, or its short runs would never be caught. */
	int64_t patience = 2 * (sampler->slot - idle_since);
	thread->patience_slots =
		patience <= MOST_PATIENCE_NSEC / sampler->interval_nsec ? patience : 0;
	thread->parked = false;
	memmove(slot, slot + 1, (--process->parked.count - index) * sizeof *slot);
	process->search_left -= index < process->search_left;
	array_push(&process->active, thread);
}

/* The clock is read before the threads, so what they leave unexplained is never too much. */
static void start_search(struct sampler *sampler, struct process *process)
{
	int64_t total_nsec = kernel_clock_nsec(process->clock);
	for (size_t i = 0; total_nsec > process->explained_nsec && i < process->active.count; i++) {
		struct schedstat now;
		struct thread *thread = process->active.items[i];
		if (task_read_schedstat(&thread->task, &now))
			ledger_note_cpu(sampler, thread, &now);
	}
	/* Without a clock the process is gone, which each parked thread has to find out. */
	process->unexplained_nsec = total_nsec < 0 ? 1 : total_nsec - process->explained_nsec;
	process->search_left = process->parked.count;
}

/* The threads that were parked last are the likeliest to have woken. */
static void search(struct sampler *sampler, struct process *process, int64_t deadline_nsec)
{
	while (process->unexplained_nsec > 0 && process->search_left > 0) {
		check_parked(sampler, process, --process->search_left);
		if (kernel_now() >= deadline_nsec)
			return;
	}
	if (process->unexplained_nsec > 0) {
		process->explained_nsec += process->unexplained_nsec;
		ledger_pay_departed(sampler, process, process->unexplained_nsec);
	}
	process->unexplained_nsec = 0;
}

void parking_patrol(struct sampler *sampler, struct process *process, int64_t deadline_nsec)
{
	if (!process->has_clock ||
	    (process->parked.count == 0 && sampler->settings->mode != MODE_CPU))
		return;
	if (process->unexplained_nsec <= 0 && sampler->tick_nsec >= process->audit_due_nsec) {
		int64_t start = kernel_now();
		start_search(sampler, process);
		int64_t rest = (kernel_now() - start) * AUDIT_RARITY;
		process->audit_due_nsec =
			start + (process->parked.count > 0 ? rest : QUIET_AUDIT_NSEC);
	}
	search(sampler, process, deadline_nsec);

	/* One more in turn, for new names and for whatever the clock's coarseness hides. */
	if (process->parked.count > 0)
		check_parked(sampler, process, process->parked_turn++ % process->parked.count);
}

void parking_audit(struct sampler *sampler, struct process *process)
{
	if (!process->has_clock)
		return;
	start_search(sampler, process);
	search(sampler, process, INT64_MAX);
}
