#include "record/ledger.h"

#include "base/clock.h"
#include "record/perf_feed.h"

#define UNSEEN_MARKER "[between samples]"

/* The kernel adds to a running thread's CPU time only at its own ticks, at worst 100 a second. */
#define KERNEL_TICK_NSEC (10 * NSEC_PER_MSEC)
#define LONGEST_LAG_NSEC (10 * KERNEL_TICK_NSEC)

/* CPU time beyond this many intervals stops waiting for the thread to be caught running. */
enum { MOST_OWED_SLOTS = 16 };

static void count(struct sampler *sampler, struct thread *thread, struct activity activity,
		  int64_t slots)
{
	if (!activity.stack) {
		activity.stack = journal_marker_trace(sampler->journal, UNSEEN_MARKER, false);
		journal_add_stat(sampler->journal, STAT_SAMPLES_UNSEEN, (uint64_t)slots);
	}
	activity.thread = thread->id;
	journal_count(sampler->journal, &activity,
		      sampler->start_nsec + thread->unpaid_slot * sampler->interval_nsec,
		      (uint64_t)slots);
	thread->unpaid_slot += slots;
}

/* Gives the next slots to an activity. Running ones take what perf has seen, if it watches. */
static void pay(struct sampler *sampler, struct thread *thread, struct activity activity,
		int64_t slots)
{
	for (trace_id trace;
	     slots > 0 && activity.state == STATE_RUNNING && (trace = perf_feed_take(thread->perf));
	     slots--) {
		activity.stack = trace;
		count(sampler, thread, activity, 1);
	}
	if (slots > 0)
		count(sampler, thread, activity, slots);
}

static void pay_through(struct sampler *sampler, struct thread *thread, struct activity activity,
			int64_t slot)
{
	pay(sampler, thread, activity, slot + 1 - thread->unpaid_slot);
}

/* Where only some slots are paid, they are put as late as they can be. */
static void pay_lately(struct sampler *sampler, struct thread *thread, struct activity activity,
		       int64_t slots)
{
	if (slots <= 0)
		return;
	thread->unpaid_slot = MAX(thread->unpaid_slot, sampler->slot + 1 - slots);
	pay(sampler, thread, activity, slots);
}

static struct activity running_in(trace_id trace)
{
	return (struct activity){.stack = trace, .state = STATE_RUNNING};
}

/* Rounds up or down at random, so that many small amounts add up. */
static int64_t slots_in(struct sampler *sampler, int64_t nsec)
{
	int64_t dither = (int64_t)random_below(&sampler->random, (uint64_t)sampler->interval_nsec);
	return (nsec + dither) / sampler->interval_nsec;
}

/*
 * Pays the slots in which the thread was not looked at. The scheduler knows how much of that time
 * it ran; that part goes to the nearest running stack, and the rest to the nearest waiting one.
 */
static void pay_gap(struct sampler *sampler, struct thread *thread, struct activity next,
		    const struct schedstat *now)
{
	struct activity last = thread->activity;
	int64_t gap = sampler->slot - thread->unpaid_slot;
	bool last_waits = last.state == STATE_WAITING, next_waits = next.state == STATE_WAITING;
	int64_t ran_nsec = now->cpu_nsec - thread->schedstat.cpu_nsec + now->queued_nsec -
			   thread->schedstat.queued_nsec;
	/* The totals of a thread that keeps running lag, so only a long wait can show in them. */
	bool waited = last_waits || next_waits ||
		      gap * sampler->interval_nsec - ran_nsec > LONGEST_LAG_NSEC;
	if (gap <= 0 || now->turns == 0 || !waited) {
		pay(sampler, thread, next, gap);
		return;
	}
	int64_t ran = slots_in(sampler, MAX(ran_nsec, 0) / (gap + 1) * gap);
	ran = MIN(ran, gap);
	if (last_waits || !next_waits)
		pay(sampler, thread, last_waits ? last : (struct activity){.state = STATE_WAITING},
		    gap - ran);
	pay(sampler, thread, next_waits ? running_in(thread->last_running) : next, ran);
	pay_through(sampler, thread, next, sampler->slot - 1);
}

static int64_t owed_cpu_slots(const struct sampler *sampler, const struct thread *thread)
{
	return (thread->cpu_nsec - thread->paid_cpu_nsec) / sampler->interval_nsec;
}

static void pay_cpu(struct sampler *sampler, struct thread *thread)
{
	int64_t slots = owed_cpu_slots(sampler, thread);
	thread->paid_cpu_nsec += slots * sampler->interval_nsec;
	pay_lately(sampler, thread, running_in(thread->last_running), slots);
}

static void pay_gil(struct sampler *sampler, struct thread *thread)
{
	pay_lately(sampler, thread, thread->activity, (int64_t)thread->gil_slots);
	thread->gil_slots = 0;
}

/*
 * A random phase gives a thread that uses less than an interval its fair chance. What an ended
 * thread left over is as random, and using it keeps rounding errors from piling up.
 */
static int64_t take_phase(struct sampler *sampler)
{
	if (sampler->spare_phases.count > 0)
		return sampler->spare_phases.items[--sampler->spare_phases.count];
	return (int64_t)random_below(&sampler->random, (uint64_t)sampler->interval_nsec);
}

void ledger_open(struct sampler *sampler, struct thread *thread, const struct schedstat *first,
		 bool newborn)
{
	thread->unpaid_slot = thread->changed_slot = sampler->open_slot;
	thread->seen_slot = thread->alive_slot = sampler->open_slot - 1;
	thread->schedstat = *first;
	thread->cpu_nsec = first->cpu_nsec;
	thread->cpu_read_nsec = sampler->tick_nsec;

	thread->paid_cpu_nsec = -take_phase(sampler);
	if (newborn)
		thread->process->explained_nsec += first->cpu_nsec;
	else
		thread->paid_cpu_nsec += first->cpu_nsec;
}

void ledger_note_cpu(struct sampler *sampler, struct thread *thread, const struct schedstat *now)
{
	int64_t used = now->cpu_nsec - thread->cpu_nsec;
	if (used == 0) {
		thread->cpu_read_nsec = sampler->tick_nsec;
		return;
	}
	int64_t read_nsec = kernel_now();
	if (used < 0 || used > read_nsec - thread->cpu_read_nsec + LONGEST_LAG_NSEC) {
		/* Another thread called exec and took over this id, with its own total. */
		thread->paid_cpu_nsec += used;
	} else {
		thread->process->explained_nsec += used;
		if (thread->parked)
			thread->process->unexplained_nsec -= used;
	}
	thread->cpu_nsec = now->cpu_nsec;
	thread->cpu_read_nsec = read_nsec;
}

void ledger_observe(struct sampler *sampler, struct thread *thread, struct activity activity,
		    const struct schedstat *now)
{
	enum mode mode = sampler->settings->mode;
	bool runs = activity.state == STATE_RUNNING;
	if (mode == MODE_WALL) {
		pay_through(sampler, thread, thread->activity,
			    MIN(thread->seen_slot, sampler->slot - 1));
		pay_gap(sampler, thread, activity, now);
	}

	thread->activity = activity;
	thread->schedstat = *now;
	thread->seen_slot = thread->changed_slot = sampler->slot;
	if (runs)
		thread->last_running = activity.stack;

	if (mode == MODE_CPU && (runs || thread->perf))
		pay_cpu(sampler, thread);
	if (mode == MODE_GIL)
		pay_gil(sampler, thread);
}

void ledger_confirm(struct sampler *sampler, struct thread *thread)
{
	thread->seen_slot = sampler->slot;
	if (sampler->settings->mode == MODE_GIL)
		pay_gil(sampler, thread);
}

void ledger_flush(struct sampler *sampler, struct thread *thread)
{
	if (sampler->settings->mode == MODE_CPU &&
	    (thread->parked || owed_cpu_slots(sampler, thread) > MOST_OWED_SLOTS))
		pay_cpu(sampler, thread);
	if (sampler->settings->mode != MODE_WALL)
		return;

	/* The process's clock vouches for a parked thread, up to the kernel's latest tick. */
	int64_t vouched = sampler->slot - KERNEL_TICK_NSEC / sampler->interval_nsec;
	pay_through(sampler, thread, thread->activity,
		    thread->parked ? MAX(vouched, thread->seen_slot) : thread->seen_slot);
}

void ledger_settle(struct sampler *sampler, struct thread *thread)
{
	switch (sampler->settings->mode) {
	case MODE_WALL:
		/* A thread that is exiting runs, but never stops to show where. */
		pay_through(sampler, thread, thread->activity,
			    thread->gone ? thread->seen_slot : sampler->slot);
		pay_through(sampler, thread, running_in(0), thread->alive_slot);
		break;
	case MODE_CPU:
		pay_cpu(sampler, thread);
		break;
	case MODE_GIL:
		pay_gil(sampler, thread);
		break;
	default:
		break;
	}
}

void ledger_close(struct sampler *sampler, struct thread *thread)
{
	ledger_settle(sampler, thread);
	if (sampler->settings->mode == MODE_CPU)
		array_push(&sampler->spare_phases, thread->cpu_nsec - thread->paid_cpu_nsec);
}

void ledger_pay_departed(struct sampler *sampler, struct process *process, int64_t cpu_nsec)
{
	if (sampler->settings->mode != MODE_CPU)
		return;
	process->unpaid_cpu_nsec += cpu_nsec;
	int64_t slots = process->unpaid_cpu_nsec / sampler->interval_nsec;
	process->unpaid_cpu_nsec %= sampler->interval_nsec;
	if (slots == 0)
		return;

	/* The time belongs to no thread that is known, so it stands under tid 0. */
	struct thread departed = {
		.id = journal_thread(sampler->journal, process->pid, 0, "ended threads"),
		.unpaid_slot = process->departed_slot,
	};
	pay_lately(sampler, &departed, running_in(0), slots);
	process->departed_slot = departed.unpaid_slot;
}
