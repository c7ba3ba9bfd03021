#include "record/account/elapsed.h"

/* By how much a state's slots may differ from schedstat by chance, before that is made good. */
enum { CHANCE_SLOTS = 2 };
/* Its own, and one after a stop or a hold. */
enum { TIMESLICES_OF_A_RUN = 2 };

/* Stolen time is on a CPU, but is no CPU time, so the two may not drift apart for good. */
#define MOST_CPU_DRIFT_NSEC (50 * NSEC_PER_MSEC)

/* The end of a wait may turn out to have been spent in the run queue. */
#define WITHHELD_WAIT_NSEC (100 * NSEC_PER_MSEC)

int64_t elapsed_pending_queued_slots(const struct time_accounting *time,
				     const struct thread_account *account)
{
	return (account->queued_nsec - account->attributed_queued_nsec) / time->interval_nsec;
}

bool elapsed_has_too_much_cpu(const struct time_accounting *time,
			      const struct thread_account *account)
{
	return -slots_pending_cpu(time, account) >
	       CHANCE_SLOTS + KERNEL_TICK_NSEC / 2 / time->interval_nsec;
}

void elapsed_forget_before_start(const struct time_accounting *time, struct thread_account *account,
				 int64_t now_nsec)
{
	int64_t cpu_nsec = account->cpu_nsec - account->attributed_cpu_nsec;
	int64_t queued_nsec = account->queued_nsec - account->attributed_queued_nsec;
	int64_t room_nsec = MAX(now_nsec - time->start_nsec, 0) + 2 * time->interval_nsec;
	if (cpu_nsec + queued_nsec <= room_nsec)
		return;
	double earlier = 1 - (double)room_nsec / (double)(cpu_nsec + queued_nsec);
	account->attributed_cpu_nsec += (int64_t)(earlier * (double)cpu_nsec);
	account->attributed_queued_nsec += (int64_t)(earlier * (double)queued_nsec);
}

static void attribute_queued(struct time_accounting *time, struct thread_account *account,
			     const struct raw_stack *stack, int64_t slots)
{
	account->attributed_queued_nsec += slots * time->interval_nsec;
	slots_attribute(time, account, queued_in(stack), slots);
}

static void attribute_overdue(struct time_accounting *time, struct thread_account *account,
			      const struct raw_stack *stack, int64_t slots)
{
	account->overdue_queued_slots -= slots;
	slots_attribute(time, account, queued_in(stack), slots);
}

/* A stop finds a thread where it woke. A perf sample does not tell which wait has just ended. */
static struct raw_activity unseen_wait(const struct thread_account *account)
{
	return account->queue && account->waits_until_usual > 0 ? waiting_in(NULL, NO_SYSCALL)
								: account->last_wait;
}

/*
 * Slots in which the thread was not seen to wait. Those that were queued go to where it `stood`.
 * What neither total of schedstat explains, around a wake-up, was a sleep too short to be seen.
 */
static void attribute_running(struct time_accounting *time, struct thread_account *account,
			      const struct raw_stack *stood, struct raw_activity seen,
			      int64_t slots)
{
	int64_t cpu_slots = slots_pending_cpu(time, account);
	int64_t spare = slots - clamp_slots(cpu_slots - CHANCE_SLOTS, slots);
	int64_t queued = clamp_slots(elapsed_pending_queued_slots(time, account), spare);
	bool has_too_much_cpu = elapsed_has_too_much_cpu(time, account);
	int64_t overdue = has_too_much_cpu ? MIN(account->overdue_queued_slots, slots - queued) : 0;
	struct raw_activity rest = seen;
	if (seen.queued && has_too_much_cpu && account->last_wait.stack)
		rest = unseen_wait(account);
	else if (seen.queued || seen.state == STATE_WAITING)
		rest = running_in(account->last_running);
	attribute_overdue(time, account, stood, overdue);
	attribute_queued(time, account, stood, queued);
	slots_attribute(time, account, rest, slots - queued - overdue);
}

/* While schedstat stays the same, a thread is taken to wait, although it may have been woken. */
static void attribute_wait(struct time_accounting *time, struct thread_account *account,
			   int64_t slots)
{
	struct raw_activity wait = account->latest.activity;
	int64_t unread = account->pending_slot + slots - 1 - account->changed_slot;
	int64_t queued =
		clamp_slots(elapsed_pending_queued_slots(time, account), MIN(unread, slots));
	/* Queued time that passed for CPU time is made up from that, and not from a wait. */
	int64_t owed = account->overdue_queued_slots + MIN(slots_pending_cpu(time, account), 0);
	int64_t overdue = clamp_slots(owed, slots - queued);
	slots_attribute(time, account, wait, slots - queued - overdue);
	attribute_overdue(time, account, wait.stack, overdue);
	attribute_queued(time, account, wait.stack, queued);
}

static void attribute_latest_through(struct time_accounting *time, struct thread_account *account,
				     const struct raw_stack *stood, int64_t slot)
{
	int64_t slots = slot + 1 - account->pending_slot;
	if (slots > 0 && account->latest.activity.state == STATE_WAITING)
		attribute_wait(time, account, slots);
	else if (slots > 0)
		attribute_running(time, account, stood, account->latest.activity, slots);
}

/*
 * Attributes the slots in which the thread was not polled. schedstat tells how much of that time
 * it ran; that part goes to the nearest running stack, and the rest to the nearest waiting one.
 */
static void attribute_gap(struct time_accounting *time, struct thread_account *account,
			  const struct observation *observation, const struct raw_stack *stood,
			  int64_t slot)
{
	struct raw_activity last = account->latest.activity, next = observation->activity;
	const struct schedstat *then = &account->latest.schedstat, *now = &observation->schedstat;
	int64_t gap = slot - account->pending_slot;
	if (gap <= 0)
		return;
	if (!schedstat_proves_no_run(then, now))
		account->unwatched = time->suspension;
	bool last_waits = last.state == STATE_WAITING, next_waits = next.state == STATE_WAITING;
	int64_t ran_nsec = now->cpu_nsec - then->cpu_nsec + now->queued_nsec - then->queued_nsec -
			   MAX(account->running_slots - !last_waits, 0) * time->interval_nsec;
	/* The totals of a thread that keeps running lag, so only a long wait can show in them. */
	bool waited = last_waits || next_waits ||
		      gap * time->interval_nsec - ran_nsec > LONGEST_CPU_LAG_NSEC;
	int64_t ran = next_waits ? 0 : gap;
	/* One run ends with this tick. Of several, random rounding lets small amounts add up. */
	if (last_waits && !next_waits && now->timeslices > 0 &&
	    now->timeslices - then->timeslices <= TIMESLICES_OF_A_RUN)
		ran = clamp_slots(ran_nsec / time->interval_nsec, gap);
	else if (waited && now->timeslices > 0)
		ran = MIN(gap, (MAX(ran_nsec, 0) / (gap + 1) * gap + slots_random_part(time)) /
				       time->interval_nsec);
	if (now->timeslices > 0 && (last_waits || !next_waits))
		slots_attribute(time, account, last_waits ? last : waiting_in(NULL, NO_SYSCALL),
				gap - ran);
	attribute_running(time, account, stood, next, ran);
	/* A thread that has left a CPU only once has been in this wait ever since. */
	if (next_waits && now->timeslices == MAX(then->timeslices, 1))
		account->unwatched = (struct slot_range){0};
	slots_attribute(time, account, next, slot - account->pending_slot);
}

void elapsed_attribute_until(struct time_accounting *time, struct thread_account *account,
			     const struct observation *next, int64_t slot)
{
	struct raw_activity last = account->latest.activity;
	bool is_first = !last.stack && !last.queued;
	const struct raw_stack *stood =
		next->activity.queued || is_first ? next->activity.stack : last.stack;
	if (last.state == STATE_WAITING)
		account->wakes_late = elapsed_pending_queued_slots(time, account) > 1;
	attribute_latest_through(time, account, stood, MIN(account->seen_slot, slot - 1));
	attribute_gap(time, account, next, stood, slot);

	/*
	 * What is left belongs to slots that are written already, and not to the work that follows;
	 * unless the reading came so late in its tick that it covers later slots too.
	 */
	int64_t late_slots = MAX(account->cpu_read_nsec - time->tick_nsec, 0) / time->interval_nsec;
	int64_t overdue = elapsed_pending_queued_slots(time, account) - CHANCE_SLOTS - late_slots;
	if (overdue > 0) {
		account->overdue_queued_slots += overdue;
		account->attributed_queued_nsec += overdue * time->interval_nsec;
	}
	/* Before a first wait, no slot can have passed for one. */
	if (next->activity.state == STATE_WAITING && !account->last_wait.stack)
		account->overdue_queued_slots = 0;
	account->attributed_cpu_nsec =
		MIN(MAX(account->attributed_cpu_nsec, account->cpu_nsec - MOST_CPU_DRIFT_NSEC),
		    account->cpu_nsec + MOST_CPU_DRIFT_NSEC);
	account->running_slots = 0;
}

/* Had it been on a CPU, its CPU time would have moved. */
static bool is_proven_queued(const struct time_accounting *time,
			     const struct thread_account *account)
{
	return account->latest.activity.state == STATE_RUNNING &&
	       (account->seen_slot - account->changed_slot - 1) * time->interval_nsec >
		       KERNEL_TICK_NSEC;
}

void elapsed_flush(struct time_accounting *time, struct thread_account *account, int64_t slot)
{
	if (account->latest.activity.state == STATE_WAITING) {
		int64_t withheld_nsec = account->wakes_late ? WITHHELD_WAIT_NSEC : 0;
		elapsed_finish(time, account, slot - withheld_nsec / time->interval_nsec);
	} else if (account->seen_slot <= account->changed_slot || is_proven_queued(time, account)) {
		elapsed_finish(time, account, slot);
	}
}

void elapsed_finish(struct time_accounting *time, struct thread_account *account, int64_t slot)
{
	const struct raw_stack *stack = account->latest.activity.stack;
	if (is_proven_queued(time, account))
		attribute_queued(time, account, stack, MAX(slot + 1 - account->pending_slot, 0));
	else
		attribute_latest_through(time, account, stack, slot);
}

/* A thread that is exiting runs but never stops, and a new one may wait long for its first CPU. */
void elapsed_attribute_unobserved(struct time_accounting *time, struct thread_account *account,
				  int64_t slot)
{
	int64_t slots = slot + 1 - account->pending_slot;
	int64_t on_cpu = clamp_slots(MAX(slots_pending_cpu(time, account), 0) + 1, slots);
	if (slots > on_cpu && slots > 0)
		attribute_queued(time, account, NULL, slots - on_cpu);
	slots_attribute(time, account, running_in(NULL), slot + 1 - account->pending_slot);
}

void elapsed_attribute_reported(struct time_accounting *time, struct thread_account *account,
				struct raw_activity activity, int64_t slot)
{
	int64_t slots = MAX(slot - account->pending_slot, 0);
	if (activity.queued)
		attribute_queued(time, account, activity.stack, slots);
	else if (activity.state == STATE_WAITING && account->latest.activity.state == STATE_WAITING)
		attribute_latest_through(time, account, NULL, slot - 1);
	else
		slots_attribute(time, account, activity, slots);
	account->running_slots = 0;
}
