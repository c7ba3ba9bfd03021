#include "record/account/time.h"

#include "base/clock.h"

#define UNSEEN_MARKER "[between samples]"

/*
 * The kernel adds to a running thread's CPU time at its own ticks (update_curr), of which there
 * are at least 100 a second.
 */
#define KERNEL_TICK_NSEC (10 * NSEC_PER_MSEC)
#define LONGEST_LAG_NSEC (10 * KERNEL_TICK_NSEC)

/* CPU time waits for its thread to be seen running, but only up to this many samples. */
enum { MOST_PENDING_CPU_SLOTS = 16, MOST_SLOTS_BEFORE_A_STACK = 64 };

void time_accounting_init(struct time_accounting *time, struct sample_buffer *buffer,
			  enum weighting weighting, int64_t interval_nsec, struct random random)
{
	*time = (struct time_accounting){.buffer = buffer,
					 .weighting = weighting,
					 .interval_nsec = interval_nsec,
					 .random = random};
}

void time_accounting_deinit(struct time_accounting *time)
{
	array_deinit(&time->remainders);
}

void time_accounting_start(struct time_accounting *time, int64_t nsec)
{
	time->start_nsec = nsec;
}

void time_accounting_open_slot(struct time_accounting *time, int64_t slot)
{
	time->slot = time->open_slot = slot;
}

void time_accounting_close_slot(struct time_accounting *time)
{
	time->open_slot = time->slot + 1;
}

static void add_samples(struct time_accounting *time, struct thread_account *account,
			struct raw_activity activity, int64_t slots)
{
	struct sample_buffer *buffer = time->buffer;
	if (!activity.stack) {
		activity.stack = stack_table_marker(&buffer->stacks, UNSEEN_MARKER, false);
		diagnostics_count(&buffer->diagnostics, STAT_SAMPLES_UNSEEN, (uint64_t)slots);
	}
	activity.thread = account->key;
	sample_buffer_add_samples(buffer, &activity,
				  time->start_nsec + account->pending_slot * time->interval_nsec,
				  (uint64_t)slots);
	account->pending_slot += slots;
}

/* Gives the next slots to an activity. Running slots take the queue's stacks first. */
static void attribute(struct time_accounting *time, struct thread_account *account,
		      struct raw_activity activity, int64_t slots)
{
	for (const struct raw_stack *queued; slots > 0 && activity.state == STATE_RUNNING &&
					     (queued = stack_queue_take(account->queue));
	     slots--) {
		activity.stack = queued;
		add_samples(time, account, activity, 1);
	}
	if (slots > 0)
		add_samples(time, account, activity, slots);
}

static void attribute_through(struct time_accounting *time, struct thread_account *account,
			      struct raw_activity activity, int64_t slot)
{
	attribute(time, account, activity, slot + 1 - account->pending_slot);
}

/* Where only some slots get a sample, the latest ones do. */
static void attribute_latest(struct time_accounting *time, struct thread_account *account,
			     struct raw_activity activity, int64_t slots)
{
	if (slots <= 0)
		return;
	account->pending_slot = MAX(account->pending_slot, time->slot + 1 - slots);
	attribute(time, account, activity, slots);
}

static int64_t random_part_of_interval(struct time_accounting *time)
{
	return (int64_t)random_below(&time->random, (uint64_t)time->interval_nsec);
}

/*
 * Attributes the slots in which the thread was not polled. schedstat tells how much of that time
 * it ran; that part goes to the nearest running stack, and the rest to the nearest waiting one.
 */
static void attribute_gap(struct time_accounting *time, struct thread_account *account,
			  const struct observation *observation)
{
	struct raw_activity last = account->latest.activity, next = observation->activity;
	const struct schedstat *then = &account->latest.schedstat, *now = &observation->schedstat;
	int64_t gap = time->slot - account->pending_slot;
	bool last_waits = last.state == STATE_WAITING, next_waits = next.state == STATE_WAITING;
	int64_t ran_nsec = now->cpu_nsec - then->cpu_nsec + now->queued_nsec - then->queued_nsec;
	/* The totals of a thread that keeps running lag, so only a long wait can show in them. */
	bool waited =
		last_waits || next_waits || gap * time->interval_nsec - ran_nsec > LONGEST_LAG_NSEC;
	if (gap <= 0 || now->timeslices == 0 || !waited) {
		attribute(time, account, next, gap);
		return;
	}
	/* Rounding up or down at random lets many small amounts add up. */
	int64_t ran = (MAX(ran_nsec, 0) / (gap + 1) * gap + random_part_of_interval(time)) /
		      time->interval_nsec;
	ran = MIN(ran, gap);
	if (last_waits || !next_waits)
		attribute(time, account, last_waits ? last : waiting_in(NULL, NO_SYSCALL),
			  gap - ran);
	attribute(time, account, next_waits ? running_in(account->last_running) : next, ran);
	attribute_through(time, account, next, time->slot - 1);
}

static int64_t pending_cpu_slots(const struct time_accounting *time,
				 const struct thread_account *account)
{
	return (account->cpu_nsec - account->attributed_cpu_nsec) / time->interval_nsec;
}

static void attribute_cpu_slots(struct time_accounting *time, struct thread_account *account,
				int64_t slots)
{
	account->attributed_cpu_nsec += slots * time->interval_nsec;
	attribute_latest(time, account, running_in(account->last_running), slots);
}

static void attribute_cpu(struct time_accounting *time, struct thread_account *account)
{
	attribute_cpu_slots(time, account, pending_cpu_slots(time, account));
}

static void attribute_gil(struct time_accounting *time, struct thread_account *account)
{
	attribute_latest(time, account, account->latest.activity, account->pending_gil_slots);
	account->pending_gil_slots = 0;
}

void process_account_open(struct time_accounting *time, struct process_account *account, pid_t pid,
			  int64_t cpu_nsec)
{
	*account = (struct process_account){.pid = pid,
					    .explained_nsec = cpu_nsec,
					    .ended_cpu_nsec = random_part_of_interval(time)};
}

void process_account_compare(struct process_account *account, int64_t cpu_nsec)
{
	account->unexplained_nsec = cpu_nsec - account->explained_nsec;
}

void process_account_write_off(struct time_accounting *time, struct process_account *account)
{
	int64_t cpu_nsec = MAX(account->unexplained_nsec, 0);
	account->explained_nsec += cpu_nsec;
	account->unexplained_nsec = 0;
	if (time->weighting != WEIGH_CPU_TIME)
		return;
	account->ended_cpu_nsec += cpu_nsec;
	int64_t slots = account->ended_cpu_nsec / time->interval_nsec;
	account->ended_cpu_nsec %= time->interval_nsec;
	if (slots == 0)
		return;

	/* The time belongs to no known thread, so it stands under tid 0. */
	struct thread_account ended = {.key = {account->pid, 0},
				       .pending_slot = account->ended_threads_slot};
	sample_buffer_define_thread(time->buffer, ended.key, "ended threads");
	attribute_latest(time, &ended, running_in(NULL), slots);
	account->ended_threads_slot = ended.pending_slot;
}

/*
 * A random head start gives a thread that uses less than an interval its fair chance of a sample.
 * An ended thread's remainder is as random, and using it keeps rounding errors from adding up.
 */
static int64_t take_head_start(struct time_accounting *time)
{
	if (time->remainders.count > 0)
		return time->remainders.items[--time->remainders.count];
	return random_part_of_interval(time);
}

void thread_account_open(struct time_accounting *time, struct thread_account *account,
			 struct process_account *process, pid_t tid, const struct schedstat *first,
			 bool is_new, int64_t now_nsec)
{
	*account = (struct thread_account){
		.key = {process->pid, tid},
		.process = process,
		.latest = {.activity = running_in(NULL), .schedstat = *first},
		.changed_slot = time->open_slot,
		.seen_slot = time->open_slot - 1,
		.alive_slot = time->open_slot - 1,
		.cpu_nsec = first->cpu_nsec,
		.cpu_read_nsec = now_nsec,
		.pending_slot = time->open_slot,
		.attributed_cpu_nsec = -take_head_start(time),
	};
	if (is_new)
		process->explained_nsec += first->cpu_nsec;
	else
		account->attributed_cpu_nsec += first->cpu_nsec;
}

void thread_account_set_queue(struct thread_account *account, struct stack_queue *queue)
{
	account->queue = queue;
}

void thread_account_note_cpu(struct thread_account *account, int64_t cpu_nsec, bool is_idle,
			     int64_t now_nsec)
{
	int64_t used = cpu_nsec - account->cpu_nsec;
	if (used < 0 || used > now_nsec - account->cpu_read_nsec + LONGEST_LAG_NSEC) {
		/* Another thread called exec and took over this id, with its own total. */
		account->attributed_cpu_nsec += used;
	} else {
		account->process->explained_nsec += used;
		if (is_idle)
			account->process->unexplained_nsec -= used;
	}
	account->cpu_nsec = cpu_nsec;
	account->cpu_read_nsec = now_nsec;
}

void thread_account_note_gil(struct thread_account *account, int64_t slots)
{
	account->pending_gil_slots += slots;
}

void thread_account_note_alive(struct time_accounting *time, struct thread_account *account)
{
	account->alive_slot = time->slot;
}

void thread_account_observe(struct time_accounting *time, struct thread_account *account,
			    const struct observation *observation)
{
	const struct raw_stack *stack = observation->activity.stack;
	bool runs = observation->activity.state == STATE_RUNNING;
	if (time->weighting == WEIGH_ELAPSED_TIME) {
		attribute_through(time, account, account->latest.activity,
				  MIN(account->seen_slot, time->slot - 1));
		attribute_gap(time, account, observation);
	}

	raw_stack_assign(&account->latest.activity.stack, stack);
	account->latest = *observation;
	account->seen_slot = account->changed_slot = time->slot;
	if (runs)
		raw_stack_assign(&account->last_running, stack);

	if (time->weighting == WEIGH_CPU_TIME && (runs || !stack_queue_is_empty(account->queue)))
		attribute_cpu(time, account);
	if (time->weighting == WEIGH_GIL_TIME)
		attribute_gil(time, account);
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
		attribute_cpu_slots(time, account, MIN(queued, pending_cpu_slots(time, account)));
	else
		attribute(time, account, running_in(NULL),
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
	    (is_idle || pending_cpu_slots(time, account) > most_slots))
		attribute_cpu(time, account);
	if (time->weighting != WEIGH_ELAPSED_TIME)
		return;

	/* The process's clock proves that an idle thread waited until the last kernel tick. */
	int64_t proven_slot = time->slot - KERNEL_TICK_NSEC / time->interval_nsec;
	attribute_through(time, account, account->latest.activity,
			  is_idle ? MAX(proven_slot, account->seen_slot) : account->seen_slot);
}

void thread_account_finish(struct time_accounting *time, struct thread_account *account,
			   bool is_gone)
{
	switch (time->weighting) {
	case WEIGH_ELAPSED_TIME:
		attribute_through(time, account, account->latest.activity,
				  is_gone ? account->seen_slot : time->slot);
		/* A thread that is exiting runs, but never stops to show where. */
		attribute_through(time, account, running_in(NULL), account->alive_slot);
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
	thread_account_finish(time, account, true);
	if (time->weighting == WEIGH_CPU_TIME)
		array_push(&time->remainders, account->cpu_nsec - account->attributed_cpu_nsec);
	raw_stack_assign(&account->latest.activity.stack, NULL);
	raw_stack_assign(&account->last_running, NULL);
}
