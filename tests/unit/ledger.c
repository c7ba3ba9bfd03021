#include "unit.h"

#include "base/clock.h"
#include "record/ledger.h"
#include "record/schedule.h"

static struct record_settings settings;
static struct sampler sampler;
static struct process process;
static struct thread thread;
static struct activity work, rest;

static void start(enum mode mode)
{
	settings.mode = mode;
	sampler = (struct sampler){
		.settings = &settings,
		.journal = journal_create(USEC_PER_MSEC, true),
		.interval_nsec = NSEC_PER_MSEC,
		.started = true,
	};
	thread.process = &process;
	thread.id = journal_thread(sampler.journal, 1, 1, "main");
	work = (struct activity){.stack = journal_marker_trace(sampler.journal, "work", false)};
	rest = (struct activity){.stack = journal_marker_trace(sampler.journal, "rest", false),
				 .state = STATE_WAITING};
	ledger_open(&sampler, &thread, &(struct schedstat){.turns = 1}, true);
}

static void observe(int64_t slot, struct activity activity, int64_t cpu_msec, int64_t turns)
{
	struct schedstat now = {.cpu_nsec = cpu_msec * NSEC_PER_MSEC, .turns = turns};
	sampler.slot = slot;
	ledger_note_cpu(&sampler, &thread, &now);
	ledger_observe(&sampler, &thread, activity, &now);
}

struct totals {
	uint64_t work, rest, unseen;
};

static struct totals finish(void)
{
	struct totals totals = {0};
	ledger_settle(&sampler, &thread);
	array_for_each (sample, &journal_window(sampler.journal)->raw) {
		trace_id trace = sample->activity.stack;
		*(trace == work.stack	? &totals.work
		  : trace == rest.stack ? &totals.rest
					: &totals.unseen) += sample->count;
	}
	journal_destroy(sampler.journal);
	return totals;
}

START_TEST(a_gap_is_divided_as_the_scheduler_saw_it)
{
	start(MODE_WALL);
	observe(0, work, 0, 1);
	observe(100, rest, 30, 2);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.work + totals.rest, 101);
	ck_assert(totals.work == 30 || totals.work == 31);
}
END_TEST

START_TEST(running_that_was_never_caught_is_not_charged_to_a_wait)
{
	start(MODE_WALL);
	observe(0, rest, 0, 1);
	observe(100, rest, 50, 9);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.rest + totals.unseen, 101);
	ck_assert(totals.unseen == 49 || totals.unseen == 50);
}
END_TEST

START_TEST(without_schedstat_the_late_tick_takes_the_gap)
{
	start(MODE_WALL);
	observe(0, rest, 0, 0);
	observe(10, work, 0, 0);
	struct totals totals = finish();
	ck_assert_uint_eq(totals.rest, 1);
	ck_assert_uint_eq(totals.work, 10);
	ck_assert(!schedstat_proves_still(&(struct schedstat){0}, &(struct schedstat){0}));
}
END_TEST

START_TEST(cpu_time_waits_for_a_running_stack)
{
	start(MODE_CPU);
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
	start(MODE_CPU);
	for (int i = 0; i < 10000; i++) {
		struct thread brief = {
			.process = &process, .id = thread.id, .last_running = work.stack};
		ledger_open(&sampler, &brief, &(struct schedstat){.cpu_nsec = NSEC_PER_MSEC / 4},
			    true);
		ledger_close(&sampler, &brief);
	}
	array_deinit(&sampler.spare_phases);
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

UNIT_SUITE(ledger, a_gap_is_divided_as_the_scheduler_saw_it,
	   running_that_was_never_caught_is_not_charged_to_a_wait,
	   without_schedstat_the_late_tick_takes_the_gap, cpu_time_waits_for_a_running_stack,
	   rounding_does_not_pile_up_over_short_threads, each_tick_falls_anywhere_in_its_own_slot,
	   a_late_tick_skips_slots_but_not_past_the_end)
