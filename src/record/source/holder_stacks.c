#include "record/source/holder_stacks.h"

#include "base/clock.h"
#include "record/source/rings.h"
#include "target/process_stat.h"

#include <stdio.h>

/* A probe costs the holder as much as a sample does, so few moments get one. */
enum { PROBE_ODDS = 8, PROBE_ATTEMPTS = 3 };

/* How long a lock counts as busy, a ring is kept, and a stack can stand for a later moment. */
#define RECENT_NSEC (100 * NSEC_PER_MSEC)

void holder_stacks_init(struct holder_stacks *stacks, struct sampler *sampler)
{
	*stacks = (struct holder_stacks){.sampler = sampler,
					 .locks = locks_source_of(sampler),
					 .holds = hold_source_of(sampler),
					 .random = kernel_random()};
}

static void close_ring(struct probe_ring *probe)
{
	if (probe->tid)
		perf_ring_deinit(&probe->ring);
	*probe = (struct probe_ring){0};
}

void holder_stacks_deinit(struct holder_stacks *stacks)
{
	for (size_t i = 0; i < MOST_PROBE_RINGS; i++)
		close_ring(&stacks->rings[i]);
}

void holder_stacks_handle_event(struct holder_stacks *stacks, const struct process_event *event)
{
	for (size_t i = 0; event->kind == THREAD_REMOVED && i < MOST_PROBE_RINGS; i++)
		if (stacks->rings[i].tid == event->thread->files.tid)
			close_ring(&stacks->rings[i]);
}

static bool is_recent(const struct sampler *sampler, int64_t nsec)
{
	return sampler->now_nsec - nsec <= MAX(RECENT_NSEC, 2 * sampler->time.interval_nsec);
}

void holder_stacks_begin_tick(struct holder_stacks *stacks)
{
	stacks->earlier_probes = stacks->wanted_probes ?: stacks->earlier_probes;
	stacks->wanted_probes = 0;
	for (size_t i = 0; i < MOST_PROBE_RINGS; i++)
		if (!is_recent(stacks->sampler, stacks->rings[i].used_nsec))
			close_ring(&stacks->rings[i]);
}

/* It takes the place of the one that has gone longest without a new waiter. */
static void note_busy(struct holder_stacks *stacks, const struct contended_lock *lock)
{
	struct busy_lock *place = &stacks->busy[0];
	for (struct busy_lock *busy = place; busy < stacks->busy + MOST_BUSY_LOCKS; busy++)
		if (place->key != lock->key && (busy->key == lock->key || busy->nsec < place->nsec))
			place = busy;
	*place = (struct busy_lock){lock->key, stacks->sampler->now_nsec};
}

void holder_stacks_note_still(struct holder_stacks *stacks, const struct thread *thread,
			      int64_t time_nsec)
{
	for (const struct busy_lock *busy = stacks->busy; busy < stacks->busy + MOST_BUSY_LOCKS;
	     busy++) {
		struct contended_lock *lock = is_recent(stacks->sampler, busy->nsec)
						      ? locks_find(stacks->locks, busy->key)
						      : NULL;
		if (!lock || !locks_may_be_held_by(lock, thread))
			continue;
		struct lock_history *history = &lock->history;
		history->checked_nsec = time_nsec;
		if (locks_is_held_by(stacks->locks, lock, thread)) {
			history->still_tid = thread->files.tid;
			history->still_nsec = time_nsec;
		} else if (history->still_tid == thread->files.tid) {
			history->still_tid = 0;
		}
	}
}

static struct holder_sample sample_of(struct thread *thread, struct raw_activity activity)
{
	activity.thread = thread ? thread_key(thread) : (struct thread_key){0};
	return (struct holder_sample){.thread = thread, .activity = activity, .weight = 1};
}

static struct holder_sample marked(struct holder_stacks *stacks, struct thread *thread,
				   const char *marker)
{
	return sample_of(thread, running_in(stack_table_marker(&stacks->sampler->buffer.stacks,
							       marker, false)));
}

static struct holder_sample sample_of_no_thread(struct holder_stacks *stacks,
						const struct holder_reading *reading)
{
	char marker[PROCESS_NAME_SIZE + 64] = "[holder not found]";
	struct process_stat stat;
	if (reading->kind == HOLDER_NONE)
		return (struct holder_sample){0};
	if (reading->kind == HOLDER_READERS)
		return marked(stacks, NULL, "[held by readers, which the lock does not record]");
	if (reading->pid && process_stat_read(reading->pid, &stat))
		snprintf(marker, sizeof marker, "[process %d (%s), %s]", reading->pid, stat.name,
			 reading->kind == HOLDER_PROCESS ? "thread unknown" : "not recorded");
	else if (reading->tid)
		snprintf(marker, sizeof marker, "[thread %d, ended or not recorded]", reading->tid);
	return marked(stacks, NULL, marker);
}

static bool is_queued(const struct sampler *sampler, const struct thread *thread)
{
	const struct thread_account *account = sampler_account(sampler, thread);
	return account->latest.activity.queued ||
	       (account->seen_slot - account->changed_slot - 1) * sampler->time.interval_nsec >
		       KERNEL_TICK_NSEC;
}

static struct holder_sample sample_running(struct holder_stacks *stacks,
					   struct contended_lock *lock, struct thread *thread,
					   const struct raw_stack *stack)
{
	struct lock_history *history = &lock->history;
	history->running_tid = thread->files.tid;
	history->running_nsec = stacks->sampler->now_nsec;
	raw_stack_assign(&history->running, stack);
	return sample_of(thread,
			 is_queued(stacks->sampler, thread) ? queued_in(stack) : running_in(stack));
}

/* Its weight is 0 unless a thread held the lock as it stood still, no earlier than this. */
static struct holder_sample sample_still(struct holder_stacks *stacks, struct contended_lock *lock,
					 int64_t since_nsec)
{
	const struct lock_history *history = &lock->history;
	struct sampler *sampler = stacks->sampler;
	struct thread *thread =
		history->still_nsec >= since_nsec
			? process_table_find_thread(&sampler->table, history->still_tid)
			: NULL;
	if (!thread || sampler_account(sampler, thread)->latest.activity.state == STATE_WAITING)
		return (struct holder_sample){0};
	struct latest_stack latest = stack_builder_latest(&sampler->builder, thread);
	return latest.time_nsec == history->still_nsec
		       ? sample_running(stacks, lock, thread, latest.stack)
		       : (struct holder_sample){0};
}

/* As in time accounting, a moment without a sample goes to the thread's latest, within a hold. */
static struct holder_sample sample_unseen(struct holder_stacks *stacks,
					  const struct contended_lock *lock, struct thread *thread,
					  bool has_no_cpu)
{
	const struct lock_history *history = &lock->history;
	if (history->running_tid != thread->files.tid ||
	    !is_recent(stacks->sampler, history->running_nsec))
		return marked(stacks, thread, BETWEEN_SAMPLES);
	return sample_of(thread,
			 has_no_cpu ? queued_in(history->running) : running_in(history->running));
}

/* The thread's own ring serves its time, which a probe must not disturb. */
static struct perf_ring *ring_for(struct holder_stacks *stacks, const struct thread *thread)
{
	struct probe_ring *probe = &stacks->rings[0];
	for (struct probe_ring *other = probe; other < stacks->rings + MOST_PROBE_RINGS; other++)
		if (probe->tid != thread->files.tid &&
		    (other->tid == thread->files.tid || other->used_nsec < probe->used_nsec))
			probe = other;
	uint32_t stack_bytes = hold_stack_bytes(stacks->holds, thread);
	if (probe->tid != thread->files.tid ||
	    probe->ring.settings.contents.stack_bytes != stack_bytes) {
		struct perf_settings settings =
			rings_settings(stacks->sampler, PERF_ONE_SHOT, stack_bytes);
		close_ring(probe);
		if (!perf_ring_init(&probe->ring, thread->files.tid, &settings))
			return NULL;
	}
	probe->tid = thread->files.tid;
	probe->used_nsec = stacks->sampler->now_nsec;
	return &probe->ring;
}

static bool is_waiting(const struct sampler *sampler, struct thread *thread)
{
	return thread_account_waits(sampler_account(sampler, thread)) &&
	       sampler_has_not_run(sampler, thread);
}

/* As when a tick has no time for all threads. One that was running comes first in each. */
static bool is_in_unread_wait(const struct sampler *sampler, struct thread *thread)
{
	const struct raw_activity *latest = &sampler_account(sampler, thread)->latest.activity;
	struct blocked_call call;
	return (!latest->stack || latest->state == STATE_WAITING) &&
	       thread_read_call(thread, &call) == THREAD_WAITING;
}

/* Holds the holder at a perf sample. By then the lock may be free, or have changed hands. */
static struct holder_sample probe(struct holder_stacks *stacks, struct contended_lock *lock,
				  struct thread *thread)
{
	int64_t start_nsec = kernel_now();
	for (int attempt = 0; attempt < PROBE_ATTEMPTS; attempt++) {
		struct perf_ring *ring = ring_for(stacks, thread);
		enum probe_result result = ring && sampler_prepare(stacks->sampler, thread)
						   ? hold_probe(stacks->holds, thread, ring)
						   : PROBE_FAILED;
		struct holder_sample sample = sample_still(stacks, lock, start_nsec);
		if (sample.weight)
			return sample;
		if (result == PROBE_NO_CPU && attempt == 0)
			return sample_unseen(stacks, lock, thread, true);
		thread = locks_read_holder(stacks->locks, lock).thread ?: thread;
	}
	return marked(stacks, NULL, "[holds too short to sample]");
}

/* For a hold that is younger than its thread's latest stack. */
static struct holder_sample sample_young_hold(struct holder_stacks *stacks,
					      struct contended_lock *lock, struct thread *thread,
					      int64_t stack_nsec)
{
	const struct sampler *sampler = stacks->sampler;
	int64_t tick_nsec = sampler->time.tick_nsec;
	note_busy(stacks, lock);
	enum method method = policy_method(&sampler->policy, thread);
	bool stands_still = method == METHOD_HOLD || method == METHOD_HOLD_AT_SAMPLE ||
			    method == METHOD_HOLD_AT_SWITCH || method == METHOD_STOP;
	/* If it did so in this tick, it did not hold the lock then. */
	if (stands_still)
		return lock->history.checked_nsec >= tick_nsec && stack_nsec >= tick_nsec
			       ? (struct holder_sample){.thread = thread}
			       : sample_unseen(stacks, lock, thread, is_queued(sampler, thread));
	/* Only long holds are ever seen then, and none of those may stand for this one. */
	if (!sampler->config.may_hold || method == METHOD_UNHELD || method == METHOD_NONE)
		return marked(stacks, thread, BETWEEN_SAMPLES);
	uint64_t odds = (uint64_t)PROBE_ODDS * MAX(stacks->earlier_probes, 1);
	stacks->wanted_probes++;
	if (random_below(&stacks->random, odds) > 0)
		return (struct holder_sample){.thread = thread};
	struct holder_sample sample = probe(stacks, lock, thread);
	sample.weight = odds;
	return sample;
}

/* A release wakes a waiter. A thread that is joined has been the holder since it began. */
static void follow_hold(struct contended_lock *lock, const struct holder_reading *reading)
{
	struct lock_history *history = &lock->history;
	if (reading->tid != history->tid || !reading->has_sleepers ||
	    lock->departures != history->departures)
		history->since_nsec = kernel_now();
	if (waited_lock_is_thread(&lock->identity.waited))
		history->since_nsec = 0;
	history->tid = reading->tid;
	history->departures = lock->departures;
	history->waiting_slot = NO_SLOT;
}

/* Only its holder releases a lock, so while that one stays in its wait nothing need be read. */
static struct thread *holder_that_still_waits(const struct sampler *sampler,
					      const struct contended_lock *lock)
{
	const struct lock_history *history = &lock->history;
	struct thread *thread = process_table_find_thread(&sampler->table, history->tid);
	const struct thread_account *account = thread ? sampler_account(sampler, thread) : NULL;
	bool is_same = account && thread_account_waits(account) &&
		       account->changed_slot == history->waiting_slot &&
		       lock->departures == history->departures;
	return is_same ? thread : NULL;
}

struct holder_sample holder_stacks_sample(struct holder_stacks *stacks, struct contended_lock *lock)
{
	struct sampler *sampler = stacks->sampler;
	struct thread *thread = holder_that_still_waits(sampler, lock);
	if (thread)
		return sample_of(thread, sampler_account(sampler, thread)->latest.activity);

	struct holder_sample still = sample_still(stacks, lock, sampler->time.tick_nsec);
	struct holder_reading reading = locks_read_holder(stacks->locks, lock);
	follow_hold(lock, &reading);
	if (still.weight && lock->history.since_nsec > lock->history.still_nsec)
		note_busy(stacks, lock);
	if (still.weight)
		return still;
	if (!(thread = reading.thread))
		return sample_of_no_thread(stacks, &reading);
	if (is_waiting(sampler, thread)) {
		lock->history.waiting_slot = sampler_account(sampler, thread)->changed_slot;
		return sample_of(thread, sampler_account(sampler, thread)->latest.activity);
	}
	if (is_in_unread_wait(sampler, thread)) {
		struct holder_sample unread = marked(stacks, thread, BETWEEN_SAMPLES);
		unread.is_unread = true;
		return unread;
	}
	struct latest_stack latest = stack_builder_latest(&sampler->builder, thread);
	if (latest.time_nsec >= lock->history.since_nsec &&
	    locks_has_woken_waiter(stacks->locks, lock))
		lock->history.since_nsec = kernel_now();
	if (latest.stack && latest.time_nsec >= lock->history.since_nsec &&
	    (is_recent(sampler, latest.time_nsec) || is_queued(sampler, thread)))
		return sample_running(stacks, lock, thread, latest.stack);
	return waited_lock_is_thread(&lock->identity.waited)
		       ? marked(stacks, thread, BETWEEN_SAMPLES)
		       : sample_young_hold(stacks, lock, thread, latest.time_nsec);
}
