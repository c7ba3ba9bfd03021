#include "record/account/slots.h"

#define LONGEST_LEAD_NSEC NSEC_PER_MSEC

int64_t slots_random_part(struct time_accounting *time)
{
	return (int64_t)random_below(&time->random, (uint64_t)time->interval_nsec);
}

struct slot_moments slot_moments(int64_t start_nsec, int64_t interval_nsec, int64_t slot)
{
	struct random of_slot = {(uint64_t)(start_nsec + slot)};
	int64_t tick_nsec = (int64_t)random_below(&of_slot, (uint64_t)interval_nsec);
	int64_t lead_nsec =
		(int64_t)random_below(&of_slot, (uint64_t)MIN(interval_nsec, LONGEST_LEAD_NSEC));
	return (struct slot_moments){tick_nsec,
				     (tick_nsec - lead_nsec + interval_nsec) % interval_nsec};
}

int64_t slots_passed(const struct time_accounting *time, int64_t nsec)
{
	int64_t elapsed_nsec = MAX(MIN(nsec, time->end_nsec) - time->start_nsec, 0);
	int64_t slot = elapsed_nsec / time->interval_nsec;
	return slot + (elapsed_nsec % time->interval_nsec >
		       slot_moments(time->start_nsec, time->interval_nsec, slot).report_nsec);
}

int64_t slots_first_after(const struct time_accounting *time, int64_t nsec)
{
	if (nsec >= time->tick_nsec)
		return time->tick_nsec ? time->slot + 1 : 0;
	int64_t slot = slots_passed(time, nsec);
	const struct tick *previous = &time->previous_tick;
	if (nsec >= previous->nsec)
		return MIN(MAX(slot, previous->slot + 1), time->slot);
	return MAX(MIN(slot, previous->slot), 0);
}

static void add_samples(struct time_accounting *time, struct thread_account *account,
			struct raw_activity activity, int64_t slots)
{
	struct sample_buffer *buffer = time->buffer;
	if (slots <= 0)
		return;
	if (!activity.stack) {
		activity.stack = stack_table_marker(&buffer->stacks, BETWEEN_SAMPLES, false);
		diagnostics_count(&buffer->diagnostics, STAT_SAMPLES_UNSEEN, (uint64_t)slots);
	}
	activity.thread = account->key;
	sample_buffer_add_samples(buffer, &activity,
				  time->start_nsec + account->pending_slot * time->interval_nsec,
				  (uint64_t)slots);
	account->pending_slot += slots;
	account->running_slots += activity.state == STATE_RUNNING ? slots : 0;
	if (activity_has_cpu(&activity))
		account->attributed_cpu_nsec += slots * time->interval_nsec;
	account->has_samples = true;
}

void slots_attribute(struct time_accounting *time, struct thread_account *account,
		     struct raw_activity activity, int64_t slots)
{
	bool has_cpu = activity_has_cpu(&activity);
	for (const struct raw_stack *sampled;
	     slots > 0 && has_cpu && (sampled = stack_queue_take(account->queue)); slots--) {
		activity.stack = sampled;
		add_samples(time, account, activity, 1);
	}
	int64_t first = clamp_slots(account->unwatched.first - account->pending_slot, slots);
	int64_t end = clamp_slots(account->unwatched.end - account->pending_slot, slots);
	struct raw_activity unseen = activity;
	unseen.stack = NULL;
	unseen.syscall = NO_SYSCALL;
	add_samples(time, account, activity, first);
	add_samples(time, account, unseen, end - first);
	add_samples(time, account, activity, slots - end);
}

void slots_attribute_latest(struct time_accounting *time, struct thread_account *account,
			    struct raw_activity activity, int64_t slots)
{
	if (slots <= 0)
		return;
	account->pending_slot = MAX(account->pending_slot, time->slot + 1 - slots);
	slots_attribute(time, account, activity, slots);
}
