#include "record/account/time.h"

#include "record/account/elapsed.h"

/* CPU time waits for its thread to be seen running, but only up to this many samples. */
enum { MOST_PENDING_CPU_SLOTS = 16, MOST_SLOTS_BEFORE_A_STACK = 64 };

/* Ticks miss a short wait more often than a long one, so of several none may stand for the rest. */
enum { USUAL_WAITS = 32 };

/* Of so many readings in a row that come late in their ticks, the last is taken. */
enum { LATE_READINGS_FOR_ONE = 4 };

/* Without a tick for this long, sprof was suspended or starved, and no stack stands for the gap. */
#define SUSPENSION_NSEC (250 * NSEC_PER_MSEC)

void time_accounting_init(struct time_accounting *time, struct sample_buffer *buffer,
			  enum weighting weighting, int64_t interval_nsec, struct random random)
{
	*time = (struct time_accounting){.buffer = buffer,
					 .weighting = weighting,
					 .interval_nsec = interval_nsec,
					 .end_nsec = INT64_MAX,
					 .previous_tick.slot = -1,
					 .random = random,
					 .rounding_nsec = interval_nsec / 2};
}

void time_accounting_deinit(struct time_accounting *time)
{
	array_deinit(&time->remainders);
}

void time_accounting_start(struct time_accounting *time, int64_t nsec, int64_t end_nsec)
{
	time->start_nsec = nsec;
	time->end_nsec = end_nsec;
}

static int64_t first_missed_slot(const struct time_accounting *time)
{
	return time->tick_nsec ? time->slot + 1 : 0;
}

static bool was_suspended_until(const struct time_accounting *time, int64_t slot)
{
	return (slot - first_missed_slot(time)) * time->interval_nsec >= SUSPENSION_NSEC;
}

void time_accounting_open_slot(struct time_accounting *time, int64_t slot, int64_t now_nsec)
{
	if (was_suspended_until(time, slot)) {
		/* The one tick between two suspensions may have seen nothing in time. */
		if (!time_accounting_has_just_resumed(time))
			time->suspension.first = first_missed_slot(time);
		time->suspension.end = slot;
		time->resumed_nsec = now_nsec;
	}
	if (time->tick_nsec)
		time->previous_tick = (struct tick){time->slot, time->tick_nsec};
	time->slot = time->open_slot = slot;
	time->tick_nsec = now_nsec;
}

void time_accounting_close_slot(struct time_accounting *time)
{
	time->open_slot = time->slot + 1;
}

bool time_accounting_has_just_resumed(const struct time_accounting *time)
{
	return time->resumed_nsec == time->tick_nsec;
}

static void attribute_cpu_slots(struct time_accounting *time, struct thread_account *account,
				int64_t slots)
{
	slots_attribute_latest(time, account, running_in(account->last_running), slots);
}

static void attribute_cpu(struct time_accounting *time, struct thread_account *account)
{
	attribute_cpu_slots(time, account, slots_pending_cpu(time, account));
}

/* If a suspension began within this tick, no later one has shown it yet. */
static void attribute_cpu_if_unwatched(struct time_accounting *time, struct thread_account *account,
				       int64_t since_nsec, int64_t now_nsec)
{
	if (time->weighting != WEIGH_CPU_TIME || !time->tick_nsec)
		return;
	if (since_nsec >= time->resumed_nsec &&
	    !was_suspended_until(time, (now_nsec - time->start_nsec) / time->interval_nsec))
		return;
	account->unwatched.end =
		MAX(account->pending_slot + slots_pending_cpu(time, account), time->slot + 1);
	attribute_cpu(time, account);
}

static void attribute_gil(struct time_accounting *time, struct thread_account *account)
{
	slots_attribute_latest(time, account, account->latest.activity, account->pending_gil_slots);
	account->pending_gil_slots = 0;
}

/*
 * A random head start gives a thread that uses less than an interval its fair chance of a sample.
 * An ended thread's remainder is as random, and using it keeps rounding errors from adding up.
 */
static int64_t take_head_start(struct time_accounting *time)
{
	if (time->remainders.count > 0)
		return time->remainders.items[--time->remainders.count];
	return slots_random_part(time);
}

static void add_head_start(struct thread_account *account, int64_t nsec)
{
	account->head_start_nsec += nsec;
	account->attributed_cpu_nsec -= nsec;
}

static void pass_on_remainder(struct time_accounting *time, struct thread_account *account)
{
	int64_t nsec = (account->cpu_nsec - account->attributed_cpu_nsec) % time->interval_nsec;
	add_head_start(account, -nsec);
	array_push(&time->remainders, nsec);
	account->has_passed_on = true;
}

static void add_queued_time(struct time_accounting *time, struct thread_account *account,
			    int64_t nsec)
{
	account->queued_nsec += nsec;
	time->uncounted_queued_nsec += nsec;
	sample_buffer_count_usec(time->buffer, STAT_QUEUED_USEC, &time->uncounted_queued_nsec);
}

void thread_account_open(struct time_accounting *time, struct thread_account *account,
			 struct process_account *process, pid_t tid, const struct schedstat *first,
			 int64_t born_nsec, int64_t now_nsec)
{
	struct schedstat before = born_nsec ? (struct schedstat){0} : *first;
	int64_t slot = born_nsec ? slots_first_after(time, born_nsec) : time->open_slot;
	int64_t head_start_nsec = take_head_start(time);
	*account = (struct thread_account){
		.key = {process->pid, tid},
		.process = process,
		.latest = {.activity = running_in(NULL), .schedstat = before},
		.last_wait = waiting_in(NULL, NO_SYSCALL),
		.changed_slot = slot,
		.seen_slot = slot - 1,
		.alive_slot = slot - 1,
		.cpu_nsec = first->cpu_nsec,
		.queued_nsec = before.queued_nsec,
		.cpu_read_nsec = now_nsec,
		.pending_slot = slot,
		.head_start_nsec = head_start_nsec,
		.attributed_cpu_nsec = before.cpu_nsec - head_start_nsec,
		.attributed_queued_nsec = before.queued_nsec - slots_random_part(time),
	};
	process->explained_nsec += first->cpu_nsec - before.cpu_nsec;
	add_queued_time(time, account, first->queued_nsec - before.queued_nsec);
	if (born_nsec)
		attribute_cpu_if_unwatched(time, account, born_nsec, now_nsec);
}

void thread_account_set_queue(struct thread_account *account, struct stack_queue *queue)
{
	account->queue = queue;
}

/* Returns the CPU time that is new. */
static int64_t raise_times(struct time_accounting *time, struct thread_account *account,
			   const struct schedstat *schedstat)
{
	int64_t used = MAX(schedstat->cpu_nsec - account->cpu_nsec, 0);
	account->cpu_nsec += used;
	account->process->explained_nsec += used;
	add_queued_time(time, account, MAX(schedstat->queued_nsec - account->queued_nsec, 0));
	return used;
}

void thread_account_note_times(struct time_accounting *time, struct thread_account *account,
			       const struct schedstat *schedstat, bool is_idle, int64_t now_nsec)
{
	int64_t used = schedstat->cpu_nsec - account->cpu_nsec;
	account->is_estimate &= used < 0;
	if ((used < 0 && !account->is_estimate) ||
	    used > now_nsec - account->cpu_read_nsec + LONGEST_CPU_LAG_NSEC) {
		/* Another thread called exec and took over this id, with its own totals. */
		account->attributed_cpu_nsec += used;
		account->attributed_queued_nsec += schedstat->queued_nsec - account->queued_nsec;
		account->cpu_nsec = schedstat->cpu_nsec;
		account->queued_nsec = schedstat->queued_nsec;
	}
	used = raise_times(time, account, schedstat);
	if (is_idle)
		account->process->unexplained_nsec -= used;
	if (time->weighting == WEIGH_ELAPSED_TIME && account->cpu_read_nsec < time->start_nsec)
		elapsed_forget_before_start(time, account, now_nsec);
	if (used > 0)
		attribute_cpu_if_unwatched(time, account, account->cpu_read_nsec, now_nsec);
	account->cpu_read_nsec = MAX(account->cpu_read_nsec, now_nsec);
}

void thread_account_note_gil(struct thread_account *account, int64_t slots)
{
	account->pending_gil_slots += slots;
}

void thread_account_note_alive(struct time_accounting *time, struct thread_account *account)
{
	account->alive_slot = time->slot;
}

void thread_account_note_birth(const struct time_accounting *time, struct thread_account *account,
			       int64_t nsec)
{
	if (account->has_samples || account->latest.activity.stack)
		return;
	account->pending_slot = account->changed_slot = slots_passed(time, nsec);
	account->seen_slot = account->alive_slot = account->pending_slot - 1;
	account->latest.activity.queued = true;
}

void thread_account_note_exit(struct time_accounting *time, struct thread_account *account,
			      int64_t nsec)
{
	/* Many threads can come and go before the next tick closes them. */
	if (time->weighting == WEIGH_CPU_TIME && !account->has_passed_on)
		pass_on_remainder(time, account);
	if (!account->exit_slot)
		account->exit_slot = slots_passed(time, nsec);
}

bool thread_account_was_off_cpu(const struct time_accounting *time,
				const struct thread_account *account)
{
	return time->weighting == WEIGH_ELAPSED_TIME &&
	       (elapsed_pending_queued_slots(time, account) > 0 ||
		elapsed_has_too_much_cpu(time, account));
}

void thread_account_note_stack(struct thread_account *account, const struct raw_stack *stack)
{
	raw_stack_assign(&account->last_running, stack);
}

void thread_account_note_sleep(struct thread_account *account)
{
	raw_stack_assign(&account->latest.activity.stack, account->last_wait.stack);
	account->latest.activity.queued = true;
}

void thread_account_relabel_wait(struct thread_account *account, const struct raw_stack *stack)
{
	raw_stack_assign(&account->latest.activity.stack, stack);
	raw_stack_assign(&account->last_wait.stack, stack);
}

/* A queued thread looks like this at every tick, but so does one between two kernel ticks. */
static bool shows_no_progress(const struct thread_account *account, const struct observation *next)
{
	const struct observation *latest = &account->latest;
	return latest->activity.state == STATE_RUNNING && next->activity.state == STATE_RUNNING &&
	       latest->activity.stack == next->activity.stack &&
	       stack_queue_is_empty(account->queue) &&
	       schedstat_proves_no_run(&latest->schedstat, &next->schedstat);
}

/*
 * After a long gap, a thread that has not run was either queued or suspended along with sprof. Its
 * totals tell which as soon as it has a CPU, so that is awaited for a while.
 */
static void note_no_progress(const struct time_accounting *time, struct thread_account *account,
			     bool is_stable)
{
	int64_t lag_slots = LONGEST_CPU_LAG_NSEC / time->interval_nsec;
	if (time->slot - account->seen_slot - 1 > lag_slots) {
		if (account->doubted_slot <= account->seen_slot)
			account->doubted_slot = time->slot;
		if (time->slot - account->doubted_slot <= lag_slots)
			return;
	}
	account->seen_slot = time->slot;
	account->latest.stable = is_stable;
}

/*
 * If sprof was suspended or starved within the tick, the thread's totals hold time that belongs to
 * later slots, and the next tick needs the older totals to divide the gap. The first tick may be
 * the only one, and a thread that is slow to read must still get a stack.
 */
static bool is_too_late(const struct time_accounting *time, struct thread_account *account)
{
	int64_t late_nsec = account->cpu_read_nsec - time->tick_nsec - time->interval_nsec;
	bool is_late = time->previous_tick.nsec && late_nsec > LONGEST_CPU_LAG_NSEC;
	account->late_readings = is_late ? (account->late_readings + 1) % LATE_READINGS_FOR_ONE : 0;
	return account->late_readings > 0;
}

void thread_account_observe(struct time_accounting *time, struct thread_account *account,
			    const struct observation *observation)
{
	const struct raw_stack *stack = observation->activity.stack;
	bool runs = activity_has_cpu(&observation->activity);
	if (time->weighting == WEIGH_ELAPSED_TIME) {
		if (is_too_late(time, account))
			return;
		if (shows_no_progress(account, observation)) {
			note_no_progress(time, account, observation->stable);
			return;
		}
		elapsed_attribute_until(time, account, observation, time->slot);
	}

	if (account->latest.activity.state == STATE_WAITING)
		account->last_wait_slot = time->slot;
	raw_stack_assign(&account->latest.activity.stack, stack);
	account->latest = *observation;
	account->seen_slot = account->changed_slot = time->slot;
	if (runs)
		raw_stack_assign(&account->last_running, stack);
	if (observation->activity.state == STATE_WAITING) {
		bool differs = account->last_wait.stack && account->last_wait.stack != stack;
		account->waits_until_usual =
			differs ? USUAL_WAITS : MAX(account->waits_until_usual - 1, 0);
		raw_stack_assign(&account->last_wait.stack, stack);
		account->last_wait = observation->activity;
	}

	if (time->weighting == WEIGH_CPU_TIME && (runs || !stack_queue_is_empty(account->queue)))
		attribute_cpu(time, account);
	if (time->weighting == WEIGH_GIL_TIME)
		attribute_gil(time, account);
}

void thread_account_follow(struct time_accounting *time, struct thread_account *account,
			   struct raw_activity activity, const struct schedstat *times,
			   int64_t nsec)
{
	bool had_cpu = activity_has_cpu(&activity);
	account->is_estimate |= raise_times(time, account, times) > 0;
	if (had_cpu)
		raw_stack_assign(&account->last_running, activity.stack);
	if (time->weighting == WEIGH_CPU_TIME && had_cpu && activity.stack)
		attribute_cpu_slots(time, account,
				    (times->cpu_nsec - account->attributed_cpu_nsec) /
					    time->interval_nsec);
	if (time->weighting != WEIGH_ELAPSED_TIME)
		return;

	elapsed_attribute_reported(time, account, activity, slots_passed(time, nsec));
	account->seen_slot = account->alive_slot = account->pending_slot - 1;
	if (activity.state == STATE_RUNNING) {
		raw_stack_assign(&account->latest.activity.stack, activity.stack);
		account->latest = (struct observation){activity, *times, .stable = false};
		account->changed_slot = account->seen_slot;
	}
}

void thread_account_confirm(struct time_accounting *time, struct thread_account *account,
			    int64_t slot)
{
	account->seen_slot = MAX(account->seen_slot, slot);
	if (time->weighting == WEIGH_GIL_TIME)
		attribute_gil(time, account);
}

void thread_account_drain_queue(struct time_accounting *time, struct thread_account *account)
{
	int64_t queued = stack_queue_length(account->queue);
	if (time->weighting == WEIGH_CPU_TIME)
		attribute_cpu_slots(time, account, MIN(queued, slots_pending_cpu(time, account)));
	else
		slots_attribute(time, account, running_in(NULL),
				MIN(queued, time->slot - account->pending_slot));
}

void thread_account_invalidate(struct thread_account *account)
{
	account->latest.stable = false;
}

void thread_account_flush(struct time_accounting *time, struct thread_account *account,
			  bool is_idle)
{
	bool awaits_first_stack = account->queue && !account->last_running;
	int most_slots = awaits_first_stack ? MOST_SLOTS_BEFORE_A_STACK : MOST_PENDING_CPU_SLOTS;
	if (time->weighting == WEIGH_CPU_TIME &&
	    (is_idle || slots_pending_cpu(time, account) > most_slots))
		attribute_cpu(time, account);
	if (time->weighting == WEIGH_ELAPSED_TIME)
		elapsed_flush(time, account,
			      MAX(account->seen_slot, is_idle ? account->process->idle_slot : -1));
}

/* A thread that is gone cannot be read again, so its times stay as they were last seen. */
static void attribute_until_end(struct time_accounting *time, struct thread_account *account,
				struct raw_activity activity, int64_t slot)
{
	struct observation end = {activity,
				  {account->cpu_nsec, account->queued_nsec, .timeslices = 1},
				  .stable = false};
	elapsed_attribute_until(time, account, &end, slot);
}

static void finish_elapsed_time(struct time_accounting *time, struct thread_account *account,
				bool is_gone)
{
	if (!is_gone) {
		elapsed_finish(time, account, time->slot);
		return;
	}
	if (account->exit_slot > account->seen_slot + 1)
		attribute_until_end(time, account, running_in(NULL), account->exit_slot);
	/* A thread that ticks had no time to poll has ended somewhere among them. */
	int64_t unpolled = time->previous_tick.slot - MAX(account->seen_slot, account->alive_slot);
	if (!account->exit_slot && unpolled > 1)
		attribute_until_end(time, account, account->last_wait,
				    time->previous_tick.slot + 1 - unpolled / 2);
	elapsed_finish(time, account, account->seen_slot);
	elapsed_attribute_unobserved(time, account, account->alive_slot);
}

void thread_account_finish(struct time_accounting *time, struct thread_account *account,
			   bool is_gone)
{
	switch (time->weighting) {
	case WEIGH_ELAPSED_TIME:
		finish_elapsed_time(time, account, is_gone);
		break;
	case WEIGH_CPU_TIME:
		attribute_cpu(time, account);
		break;
	case WEIGH_GIL_TIME:
		attribute_gil(time, account);
		break;
	case WEIGH_NOTHING:
		break;
	}
}

void thread_account_close(struct time_accounting *time, struct thread_account *account)
{
	/* What it has used since it passed on its remainder needs a fair chance too. */
	if (account->has_passed_on)
		add_head_start(account, take_head_start(time));
	thread_account_finish(time, account, true);
	if (time->weighting == WEIGH_CPU_TIME) {
		pass_on_remainder(time, account);
		time->rounding_nsec -= account->head_start_nsec;
	}
	raw_stack_assign(&account->latest.activity.stack, NULL);
	raw_stack_assign(&account->last_running, NULL);
	raw_stack_assign(&account->last_wait.stack, NULL);
}
