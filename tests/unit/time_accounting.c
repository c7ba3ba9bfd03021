#include "unit.h"

#include "base/clock.h"
#include "record/account/process_time.h"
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
	process_account_open(&process, 1, 0);
	thread_account_open(&accounting, &thread, &process, 1, &(struct schedstat){.timeslices = 1},
			    0, 0);
}

static void tick(int64_t slot)
{
	time_accounting_open_slot(&accounting, slot, slot * NSEC_PER_MSEC + 1);
}

/* Within the latest tick, which may have begun long before. */
static void observe_at(int64_t msec, struct raw_activity activity, int64_t cpu_msec,
		       int64_t timeslices)
{
	struct schedstat now = {.cpu_nsec = cpu_msec * NSEC_PER_MSEC, .timeslices = timeslices};
	thread_account_note_times(&accounting, &thread, &now, false, msec * NSEC_PER_MSEC + 1);
	thread_account_observe(&accounting, &thread, &(struct observation){activity, now, false});
}

static void observe(int64_t slot, struct raw_activity activity, int64_t cpu_msec,
		    int64_t timeslices)
{
	tick(slot);
	observe_at(slot, activity, cpu_msec, timeslices);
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

START_TEST(no_stack_stands_for_a_suspension_in_which_the_thread_ran)
{
	start(_i ? WEIGH_CPU_TIME : WEIGH_ELAPSED_TIME);
	for (int64_t slot = 0; slot < 10; slot++)
		observe(slot, work, slot, 1);
	for (int64_t slot = 1010; slot < 1020; slot++)
		observe(slot, work, slot, 1);
	struct totals totals = finish();
	ck_assert(totals.unseen == 1000 || totals.unseen == 1001);
	ck_assert_uint_ge(totals.work, 18);
}
END_TEST

static uint64_t waiting_samples(void)
{
	uint64_t count = 0;
	array_for_each (sample, &buffer.batch->timed)
		count += sample->activity.state == STATE_WAITING ? sample->count : 0;
	return count;
}

/* Which of the three ticks before have seen the thread is in the bits of `seen`. */
static void start_fourth_tick(int seen)
{
	start(WEIGH_ELAPSED_TIME);
	for (int64_t slot = 0; slot < 3; slot++) {
		tick(slot);
		if (seen & 1 << slot)
			observe_at(slot, work, slot, 1);
	}
	tick(3);
}

START_TEST(running_in_a_suspension_within_a_tick_is_no_wait)
{
	start_fourth_tick(_i);
	observe_at(1003, work, 1003, 1);
	tick(1004);
	observe_at(2004, work, 2004, 1);
	observe(2005, work, 2005, 1);
	ck_assert_uint_eq(waiting_samples(), 0);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.work + totals.unseen, 2006);
	ck_assert_uint_ge(totals.unseen, 2000);
}
END_TEST

START_TEST(a_wait_that_a_late_reading_finds_does_not_take_the_running_before_it)
{
	start_fourth_tick(_i);
	observe_at(1003, rest, 400, 1);
	observe(1004, rest, 400, 1);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.work + totals.rest + totals.unseen, 1005);
	ck_assert(totals.rest >= 603 && totals.rest <= 607);
	ck_assert_uint_le(totals.work, 4);
}
END_TEST

START_TEST(a_thread_whose_readings_are_all_late_gets_its_stack)
{
	start(WEIGH_ELAPSED_TIME);
	tick(0);
	for (int64_t slot = 1; slot < 2000; slot += 200) {
		tick(slot);
		observe_at(slot + 199, work, slot + 199, 1);
	}
	ck_assert_uint_eq(waiting_samples(), 0);
	ck_assert_uint_eq(finish().work, 1802);
}
END_TEST

START_TEST(a_wait_keeps_a_suspension_only_if_it_was_unbroken)
{
	bool has_run = _i;
	start(WEIGH_ELAPSED_TIME);
	observe(0, rest, 0, 1);
	observe(1001, rest, has_run, 1 + has_run);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.rest, has_run ? 2 : 1002);
	ck_assert_uint_eq(totals.unseen, has_run ? 1000 : 0);
}
END_TEST

START_TEST(a_thread_that_was_born_in_a_suspension_has_no_stack_for_it)
{
	struct thread_account newborn;
	const struct schedstat used = {.cpu_nsec = 500 * NSEC_PER_MSEC, .timeslices = 1};
	start(_i ? WEIGH_CPU_TIME : WEIGH_ELAPSED_TIME);
	observe(0, rest, 0, 1);
	observe(1000, rest, 0, 1);
	thread_account_open(&accounting, &newborn, &process, 2, &used, 500 * NSEC_PER_MSEC,
			    NSEC_PER_SEC + 1);
	thread_account_observe(&accounting, &newborn, &(struct observation){work, used, false});
	thread_account_close(&accounting, &newborn);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.unseen, 500);
	ck_assert_uint_le(totals.work, 1);
}
END_TEST

START_TEST(a_wait_that_began_in_a_suspension_keeps_it_if_it_was_the_only_one)
{
	bool has_woken = _i;
	start(WEIGH_ELAPSED_TIME);
	observe(0, work, 0, 1);
	observe(1001, rest, 100, 1 + has_woken);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.work, 1);
	ck_assert_uint_eq(totals.rest + totals.unseen, 1001);
	ck_assert(has_woken ? totals.unseen == 1000 : totals.unseen == 99 || totals.unseen == 100);
}
END_TEST

START_TEST(a_thread_that_was_born_in_a_suspension_keeps_it_for_its_only_wait)
{
	struct thread_account newborn;
	bool has_woken = _i;
	const struct schedstat used = {.cpu_nsec = 1, .timeslices = 1 + has_woken};
	start(WEIGH_ELAPSED_TIME);
	observe(0, rest, 0, 1);
	observe(1000, rest, 0, 1);
	thread_account_open(&accounting, &newborn, &process, 2, &used, 500 * NSEC_PER_MSEC,
			    NSEC_PER_SEC + 1);
	thread_account_observe(&accounting, &newborn, &(struct observation){rest, used, false});
	thread_account_close(&accounting, &newborn);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.rest + totals.unseen, 1001 + 501);
	ck_assert_uint_eq(totals.unseen, has_woken ? 500 : 0);
}
END_TEST

START_TEST(time_in_the_queue_before_the_start_takes_none_of_a_later_wait)
{
	start(WEIGH_ELAPSED_TIME);
	time_accounting_start(&accounting, NSEC_PER_SEC, INT64_MAX);
	for (int64_t slot = 0; slot < 100; slot++) {
		struct schedstat now = {20 * NSEC_PER_MSEC, 150 * NSEC_PER_MSEC, 1};
		int64_t nsec = NSEC_PER_SEC + slot * NSEC_PER_MSEC;
		time_accounting_open_slot(&accounting, slot, nsec);
		thread_account_note_times(&accounting, &thread, &now, false, nsec);
		thread_account_observe(&accounting, &thread,
				       &(struct observation){rest, now, true});
	}
	thread_account_finish(&accounting, &thread, false);
	uint64_t waiting = 0;
	array_for_each (sample, &buffer.batch->timed)
		waiting += sample->activity.state == STATE_WAITING ? sample->count : 0;
	ck_assert_uint_eq(waiting, 100);
	finish();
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
		thread_account_open(&accounting, &brief, &process, 2, &used, 1, 0);
		thread_account_observe(&accounting, &brief,
				       &(struct observation){work, used, false});
		thread_account_close(&accounting, &brief);
	}
	ck_assert_uint_eq(finish().work, 2500);
}
END_TEST

START_TEST(rounding_does_not_pile_up_over_threads_that_one_tick_closes)
{
	enum { THREADS = 1000 };
	static struct thread_account brief[THREADS];
	const struct schedstat at_exit = {.cpu_nsec = 300 * NSEC_PER_USEC};
	const struct schedstat at_close = {.cpu_nsec = 400 * NSEC_PER_USEC};
	start(WEIGH_CPU_TIME);
	for (int i = 0; i < THREADS; i++) {
		thread_account_open(&accounting, &brief[i], &process, 2, &(struct schedstat){0}, 1,
				    0);
		thread_account_follow(&accounting, &brief[i], work, &at_exit, 0);
		thread_account_note_exit(&accounting, &brief[i], 0);
	}
	for (int i = 0; i < THREADS; i++) {
		thread_account_note_times(&accounting, &brief[i], &at_close, false, 0);
		thread_account_close(&accounting, &brief[i]);
	}
	ck_assert_uint_eq(finish().work, 400);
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

START_TEST(reports_are_taken_anywhere_in_a_short_slot_and_just_before_the_tick_of_a_long_one)
{
	int after_the_tick = 0, just_before = 0;
	for (int64_t slot = 0; slot < 1000; slot++) {
		struct slot_moments brief = slot_moments(0, NSEC_PER_MSEC, slot);
		after_the_tick += brief.report_nsec > brief.tick_nsec;
		struct slot_moments wide = slot_moments(0, NSEC_PER_SEC, slot);
		int64_t lead_nsec = wide.tick_nsec - wide.report_nsec;
		just_before += lead_nsec >= 0 && lead_nsec < NSEC_PER_MSEC;
	}
	ck_assert(after_the_tick > 400 && after_the_tick < 600);
	ck_assert_int_ge(just_before, 995);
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
	   a_thread_whose_readings_are_all_late_gets_its_stack,
	   without_schedstat_the_late_tick_takes_the_gap, cpu_time_waits_for_a_running_stack,
	   time_in_the_queue_before_the_start_takes_none_of_a_later_wait,
	   rounding_does_not_pile_up_over_short_threads,
	   rounding_does_not_pile_up_over_threads_that_one_tick_closes,
	   reports_are_taken_anywhere_in_a_short_slot_and_just_before_the_tick_of_a_long_one,
	   each_tick_falls_anywhere_in_its_own_slot, a_late_tick_skips_slots_but_not_past_the_end)
UNIT_LOOP(no_stack_stands_for_a_suspension_in_which_the_thread_ran, 2)
UNIT_LOOP(running_in_a_suspension_within_a_tick_is_no_wait, 8)
UNIT_LOOP(a_wait_that_a_late_reading_finds_does_not_take_the_running_before_it, 8)
UNIT_LOOP(a_wait_keeps_a_suspension_only_if_it_was_unbroken, 2)
UNIT_LOOP(a_thread_that_was_born_in_a_suspension_has_no_stack_for_it, 2)
UNIT_LOOP(a_wait_that_began_in_a_suspension_keeps_it_if_it_was_the_only_one, 2)
UNIT_LOOP(a_thread_that_was_born_in_a_suspension_keeps_it_for_its_only_wait, 2)
