#include "record/source/holders.h"

#include "base/clock.h"
#include "record/source/holder_stacks.h"

enum {
	LONGEST_CHAIN = 64,
	MOST_CHARGED_WAITERS = 16, /* of a lock at one visit; they stand for the rest */
	/* A hold that has lasted is visited at gaps of a part of its age, up to a limit. */
	AGE_DIVISOR = 16,
	LOCKS_A_TICK = 4,
	LONG_GAP_SLOTS = 8,
};

/* A shorter cycle may be no more than readings of different moments. */
#define DEADLOCK_NSEC (100 * NSEC_PER_MSEC)
/* So much of a wait may be left for a later visit. */
#define MOST_POSTPONED_NSEC (100 * NSEC_PER_MSEC)

struct holders_source {
	struct source source;
	struct locks_source *locks;
	struct holder_stacks stacks;
	struct random random;
};

struct verdict {
	struct raw_holding holding; /* but for its waiter */
	uint64_t weight;
	bool is_unread; /* the holder's wait has yet to be read */
};

extern const struct source_ops holders_source;

struct holders_source *holders_source_of(const struct sampler *sampler)
{
	return (struct holders_source *)sampler_source(sampler, &holders_source);
}

static bool has_waited_long(const struct sampler *sampler, const struct thread *thread)
{
	int64_t slots = sampler->time.slot - sampler_account(sampler, thread)->changed_slot;
	return slots * sampler->time.interval_nsec >= DEADLOCK_NSEC;
}

static bool has_lock(struct contended_lock *const chain[], size_t length,
		     const struct contended_lock *lock)
{
	for (size_t i = 0; i < length; i++)
		if (chain[i] == lock)
			return true;
	return false;
}

static struct verdict follow_chain(struct holders_source *holders, struct contended_lock *lock)
{
	struct contended_lock *chain[LONGEST_CHAIN] = {lock};
	const struct holder_sample first = holder_stacks_sample(&holders->stacks, lock);
	struct holder_sample last = first;
	const struct raw_stack *through = NULL;
	bool is_lasting = true, can_end = false;
	for (size_t length = 1;
	     length < LONGEST_CHAIN && last.thread && last.activity.state == STATE_WAITING &&
	     (lock = locks_waited_by(holders->locks, last.thread));
	     length++) {
		/* Those that wait for a global lock wake all the time, so it takes another to tell.
		 */
		is_lasting &=
			has_waited_long(holders->source.sampler, last.thread) ||
			(lock->identity.waited.of_runtime.is_global && lock != chain[length - 1]);
		can_end |= locks_wait_times_out(holders->locks, last.thread) ||
			   lock->sharers.count > 1;
		if (has_lock(chain, length, lock))
			return (struct verdict){
				.holding = {.holder = first.activity, .deadlocked = !can_end},
				.weight = is_lasting};
		chain[length] = lock;
		struct holder_sample next = holder_stacks_sample(&holders->stacks, lock);
		/* Otherwise this thread's wait is the most that is known. */
		if (!next.thread)
			break;
		through = last.activity.stack;
		last = next;
	}
	return (struct verdict){.holding = {.holder = last.activity, .through = through},
				.weight = last.weight,
				.is_unread = last.is_unread};
}

static void charge_waiters(struct holders_source *holders, const struct contended_lock *lock,
			   struct verdict verdict, uint64_t slots)
{
	struct sampler *sampler = holders->source.sampler;
	size_t count = lock->waiters.count, charged = MIN(count, MOST_CHARGED_WAITERS);
	size_t first = random_below(&holders->random, count);
	uint64_t samples = count * slots * verdict.weight;
	for (size_t i = 0; i < charged; i++) {
		const struct thread *waiter =
			lock->waiters.items[(first + i * count / charged) % count];
		bool holds_it_now = waiter->files.tid == verdict.holding.holder.thread.tid;
		if (!locks_waited_by(holders->locks, waiter) ||
		    (holds_it_now && !verdict.holding.deadlocked))
			continue;
		verdict.holding.waiter = sampler_account(sampler, waiter)->latest.activity;
		verdict.holding.waiter.thread =
			(struct thread_key){waiter->files.pid, waiter->files.pid};
		sample_buffer_add_holding(&sampler->buffer, &verdict.holding,
					  samples * (i + 1) / charged - samples * i / charged);
	}
}

/* A waiter that perf events follow leaves without a poll. */
static void drop_departed(struct holders_source *holders, struct contended_lock *lock)
{
	for (size_t i = MIN(lock->waiters.count, MOST_CHARGED_WAITERS); i-- > 0;)
		if (!locks_waited_by(holders->locks, lock->waiters.items[i]))
			locks_leave(holders->locks, lock->waiters.items[i]);
}

static int64_t next_gap(struct holders_source *holders, const struct contended_lock *lock)
{
	int64_t age = holders->source.sampler->time.slot - lock->joined_slot;
	int64_t longest =
		MAX(LONG_GAP_SLOTS, (int64_t)locks_list(holders->locks)->count / LOCKS_A_TICK);
	uint64_t mean = (uint64_t)MIN(age / AGE_DIVISOR, longest);
	return 1 + (mean ? (int64_t)random_below(&holders->random, 2 * mean) : 0);
}

static void visit(struct holders_source *holders, struct contended_lock *lock)
{
	const struct time_accounting *time = &holders->source.sampler->time;
	struct lock_history *history = &lock->history;
	bool is_new = lock->departures != history->departures || !history->visited_slot;
	int64_t since_slot =
		is_new ? MAX(history->visited_slot, lock->joined_slot - 1) : history->visited_slot;
	int64_t slots =
		time_accounting_has_just_resumed(time) ? 1 : MAX(time->slot - since_slot, 1);
	drop_departed(holders, lock);
	if (lock->waiters.count == 0)
		return;
	struct verdict verdict = follow_chain(holders, lock);
	if (verdict.is_unread && slots * time->interval_nsec < MOST_POSTPONED_NSEC)
		return;
	if (verdict.weight > 0)
		charge_waiters(holders, lock, verdict, (uint64_t)slots);
	history->visited_slot = time->slot;
	history->due_slot = time->slot + next_gap(holders, lock);
}

void holders_charge(struct holders_source *holders)
{
	int64_t slot = holders->source.sampler->time.slot;
	holder_stacks_begin_tick(&holders->stacks);
	array_for_each (listed, locks_list(holders->locks)) {
		struct contended_lock *lock = *listed;
		if (lock->waiters.count > 0 && (slot >= lock->history.due_slot ||
						lock->joined_slot > lock->history.visited_slot))
			visit(holders, lock);
	}
}

static void tick(struct source *source, int64_t slots)
{
	(void)slots;
	if (source->sampler->config.tick_scope == TICK_ALL_THREADS)
		holders_charge((struct holders_source *)source);
}

static void saw_still(struct source *source, struct thread *thread, int64_t time_nsec)
{
	holder_stacks_note_still(&((struct holders_source *)source)->stacks, thread, time_nsec);
}

static void handle_event(struct source *source, const struct process_event *event)
{
	holder_stacks_handle_event(&((struct holders_source *)source)->stacks, event);
}

static void init(struct source *source)
{
	struct holders_source *holders = (struct holders_source *)source;
	holders->locks = locks_source_of(source->sampler);
	holders->random = kernel_random();
	holder_stacks_init(&holders->stacks, source->sampler);
}

static void deinit(struct source *source)
{
	holder_stacks_deinit(&((struct holders_source *)source)->stacks);
}

const struct source_ops holders_source = {
	.size = sizeof(struct holders_source),
	.init = init,
	.tick = tick,
	.saw_still = saw_still,
	.handle_event = handle_event,
	.deinit = deinit,
};
