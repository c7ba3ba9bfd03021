#include "unit.h"

#include "base/clock.h"
#include "record/account/time.h"
#include "record/schedule.h"

static struct sample_buffer buffer;
static struct time_accounting accounting;
static struct process_account process;
static struct thread_account thread;
static struct raw_activity work, rest;

static void start(enum weighting weighting)
{
	sample_buffer_init(&buffer, USEC_PER_MSEC, true);
	time_accounting_init(&accounting, &buffer, weighting, NSEC_PER_MSEC, (struct random){0});
	work = running_in(stack_table_marker(&buffer.stacks, "work", false));
	rest = waiting_in(stack_table_marker(&buffer.stacks, "rest", false), NO_SYSCALL);
	process_account_open(&accounting, &process, 1, 0);
	thread_account_open(&accounting, &thread, &process, 1, &(struct schedstat){.timeslices = 1},
			    true, 0);
}

static void observe(int64_t slot, struct raw_activity activity, int64_t cpu_msec,
		    int64_t timeslices)
{
	struct schedstat now = {.cpu_nsec = cpu_msec * NSEC_PER_MSEC, .timeslices = timeslices};
	time_accounting_open_slot(&accounting, slot);
	thread_account_note_cpu(&thread, now.cpu_nsec, false, slot * NSEC_PER_MSEC);
	thread_account_observe(&accounting, &thread, &(struct observation){activity, now, false});
}

struct totals {
	uint64_t work, rest, unseen;
};

static struct totals finish(void)
{
	struct totals totals = {0};
	thread_account_finish(&accounting, &thread, false);
	array_for_each (sample, &buffer.batch->timed) {
		const struct raw_stack *stack = sample->activity.stack;
		*(stack == work.stack	? &totals.work
		  : stack == rest.stack ? &totals.rest
					: &totals.unseen) += sample->count;
	}
	time_accounting_deinit(&accounting);
	sample_buffer_deinit(&buffer);
	return totals;
}

START_TEST(a_gap_is_divided_as_the_scheduler_saw_it)
{
	start(WEIGH_ELAPSED_TIME);
	observe(0, work, 0, 1);
	observe(100, rest, 30, 2);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.work + totals.rest, 101);
	ck_assert(totals.work == 30 || totals.work == 31);
}
END_TEST

START_TEST(running_that_was_never_caught_is_not_attributed_to_a_wait)
{
	start(WEIGH_ELAPSED_TIME);
	observe(0, rest, 0, 1);
	observe(100, rest, 50, 9);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.rest + totals.unseen, 101);
	ck_assert(totals.unseen == 49 || totals.unseen == 50);
}
END_TEST

START_TEST(without_schedstat_the_late_tick_takes_the_gap)
{
	start(WEIGH_ELAPSED_TIME);
	observe(0, rest, 0, 0);
	observe(10, work, 0, 0);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.rest, 1);
	ck_assert_uint_eq(totals.work, 10);
	ck_assert(!schedstat_proves_no_run(&(struct schedstat){0}, &(struct schedstat){0}));
}
END_TEST

START_TEST(cpu_time_waits_for_a_running_stack)
{
	start(WEIGH_CPU_TIME);
	observe(10, rest, 4, 5);
	observe(20, work, 7, 9);
	observe(30, rest, 9, 9);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.work, 9);
	ck_assert_uint_eq(totals.rest + totals.unseen, 0);
}
END_TEST

START_TEST(rounding_does_not_pile_up_over_short_threads)
{
	start(WEIGH_CPU_TIME);
	for (int i = 0; i < 10000; i++) {
		struct thread_account brief;
		struct schedstat used = {.cpu_nsec = NSEC_PER_MSEC / 4};
		thread_account_open(&accounting, &brief, &process, 2, &used, true, 0);
		thread_account_observe(&accounting, &brief,
				       &(struct observation){work, used, false});
		thread_account_close(&accounting, &brief);
	}
	ck_assert_uint_eq(finish().work, 2500);
}
END_TEST

START_TEST(each_tick_falls_anywhere_in_its_own_slot)
{
	struct schedule schedule;
	int64_t early = 0, slot = 0;
	schedule_init(&schedule, 0, 1000, 1000000);
	for (; schedule.due_nsec != INT64_MAX; slot++) {
		ck_assert_int_eq(schedule.due_nsec / 1000, slot);
		early += schedule.due_nsec % 1000 < 500;
		ck_assert_int_eq(schedule_take(&schedule, schedule.due_nsec + 999), slot);
	}
	ck_assert_int_eq(slot, 1000);
	ck_assert(early > 350 && early < 650);
}
END_TEST

START_TEST(a_late_tick_skips_slots_but_not_past_the_end)
{
	struct schedule schedule;
	schedule_init(&schedule, 0, 1000, 20000);
	ck_assert_int_eq(schedule_take(&schedule, 10500), 9);
	ck_assert_int_eq(schedule_take(&schedule, 99000), 19);
	ck_assert_int_eq(schedule.due_nsec, INT64_MAX);
}
END_TEST

UNIT_SUITE(time_accounting, a_gap_is_divided_as_the_scheduler_saw_it,
	   running_that_was_never_caught_is_not_attributed_to_a_wait,
	   without_schedstat_the_late_tick_takes_the_gap, cpu_time_waits_for_a_running_stack,
	   rounding_does_not_pile_up_over_short_threads, each_tick_falls_anywhere_in_its_own_slot,
	   a_late_tick_skips_slots_but_not_past_the_end)
