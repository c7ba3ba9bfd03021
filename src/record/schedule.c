#include "record/schedule.h"

#include "base/macros.h"
#include "record/account/slots.h"

static void choose_moment(struct schedule *schedule, int64_t slot)
{
	int64_t jitter =
		slot_moments(schedule->start_nsec, schedule->interval_nsec, slot).tick_nsec;
	int64_t due_nsec = schedule->start_nsec + slot * schedule->interval_nsec + jitter;
	schedule->next_slot = slot;
	schedule->due_nsec = due_nsec < schedule->end_nsec ? due_nsec : INT64_MAX;
}

void schedule_init(struct schedule *schedule, int64_t start_nsec, int64_t interval_nsec,
		   int64_t end_nsec)
{
	*schedule = (struct schedule){start_nsec, interval_nsec, end_nsec, 0, 0};
	choose_moment(schedule, 0);
}

void schedule_cancel_ticks(struct schedule *schedule)
{
	schedule->due_nsec = INT64_MAX;
}

int64_t schedule_skip(struct schedule *schedule, int64_t until_nsec)
{
	int64_t first_slot = schedule->next_slot;
	while (schedule->due_nsec < until_nsec)
		choose_moment(schedule, schedule->next_slot + 1);
	return schedule->next_slot - first_slot;
}

int64_t schedule_take(struct schedule *schedule, int64_t now_nsec)
{
	/* A tick due at the very end of its slot runs in the next, and that is no miss. */
	int64_t reached_nsec = MIN(now_nsec - schedule->interval_nsec, schedule->end_nsec - 1);
	int64_t slot = MAX(schedule->next_slot,
			   (reached_nsec - schedule->start_nsec) / schedule->interval_nsec);
	choose_moment(schedule, slot + 1);
	return slot;
}
