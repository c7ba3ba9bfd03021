/* Sleeping through ticks. */
#include "recorded.h"

#include <stdlib.h>

enum { LONG_RUN = 2000 };

static struct scripted_thread *leader, *worker;

static void record_long_run(void)
{
	settings.ptrace = PTRACE_USE_AUTO;
	settings.duration_usec = SLOT(LONG_RUN) / NSEC_PER_USEC;
	record();
	ck_assert_uint_eq(recorded_stat(STAT_TICKS), LONG_RUN);
	ck_assert_uint_eq(recorded_stat(STAT_PERF_LOST), 0);
}

static void start_leader_and_waiting_worker(void)
{
	leader = thread_start("leader", compute);
	worker = thread_start("worker", await);
	thread_wait(worker, await, SYS_read);
}

static void leader_moves(void)
{
	thread_move(leader, render);
}

/* In wall mode, and then in CPU mode. */
START_TEST(a_calm_process_seldom_wakes_sprof_and_has_each_sample)
{
	settings.mode = _i == 0 ? MODE_WALL : MODE_CPU;
	start_leader_and_waiting_worker();
	script_at(SLOT(1507), leader_moves);
	record_long_run();
	ck_assert_uint_lt(recorder_sleeps(), LONG_RUN / 5);
	ck_assert_int_le(labs((long)SAMPLES(.leaf = "compute") - 1507), 2);
	ck_assert_int_le(labs((long)SAMPLES(.thread = "leader") - LONG_RUN), _i);
	ck_assert_uint_eq(SAMPLES(.thread = "worker"), _i == 0 ? LONG_RUN : 0);
}
END_TEST

static void worker_renders(void)
{
	thread_run(worker, render);
}

static void worker_waits(void)
{
	thread_wait(worker, await, SYS_read);
}

static void leader_waits(void)
{
	thread_wait(leader, await, SYS_ppoll);
}

static void leader_computes(void)
{
	thread_run(leader, compute);
}

START_TEST(a_switch_in_the_middle_of_a_sleep_counts_from_its_own_slot)
{
	start_leader_and_waiting_worker();
	script_at(SLOT(1007), worker_renders);
	script_at(SLOT(1010), worker_waits);
	script_at(SLOT(1503), leader_waits);
	script_at(SLOT(1704), leader_computes);
	record_long_run();
	ck_assert_uint_lt(recorder_sleeps(), LONG_RUN / 4);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "render"), 3);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .syscall = "read"), LONG_RUN - 3);
	ck_assert_uint_eq(SAMPLES(.thread = "leader", .syscall = "ppoll"), 201);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), LONG_RUN - 201);
}
END_TEST

static void worker_starts(void)
{
	worker = thread_start("worker", render);
}

static void worker_exits(void)
{
	thread_exit(worker);
}

START_TEST(a_thread_that_starts_and_ends_in_a_sleep_has_its_slots)
{
	leader = thread_start("leader", compute);
	script_at(SLOT(707), worker_starts);
	script_at(SLOT(1709), worker_exits);
	record_long_run();
	ck_assert_int_le(labs((long)SAMPLES(.leaf = "render") - 1002), 1);
	ck_assert_uint_eq(SAMPLES(.thread = "worker"), SAMPLES(.leaf = "render"));
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), LONG_RUN);
}
END_TEST

static void leader_execs(void)
{
	thread_exec(leader, "second", render);
}

START_TEST(the_time_before_an_exec_stays_with_the_old_program)
{
	leader = thread_start("leader", compute);
	script_at(SLOT(1011), leader_execs);
	record_long_run();
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), 1011);
	ck_assert_uint_eq(SAMPLES(.leaf = "render"), LONG_RUN - 1011);
}
END_TEST

static void leader_switches_often(void)
{
	thread_switch_every(leader, SLOT(0.5));
}

START_TEST(a_thread_that_begins_to_switch_is_soon_watched_no_more)
{
	leader = thread_start("leader", compute);
	script_at(SLOT(1000), leader_switches_often);
	record_long_run();
	ck_assert_uint_lt(leader->perf_interrupts, 50);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), LONG_RUN);
}
END_TEST

static void leader_renders_in_the_kernel(void)
{
	leader_moves();
	leader->is_in_kernel = true;
}

START_TEST(kernel_time_that_begins_in_a_sleep_does_not_go_to_the_code_before_it)
{
	allow_perf(PERF_USER_ONLY);
	leader = thread_start("leader", compute);
	script_at(SLOT(1003), leader_renders_in_the_kernel);
	record_long_run();
	ck_assert_uint_eq(SAMPLES(0), LONG_RUN);
	/* The recorder waits out a kernel tick, and doubts the first withheld sample. */
	ck_assert_int_le(labs((long)SAMPLES(.leaf = "compute") - 1003), 4 + 1);
	ck_assert_uint_ge(SAMPLES(.leaf = "render"), LONG_RUN - 1003 - 30);
}
END_TEST

UNIT_SUITE(tickless, a_switch_in_the_middle_of_a_sleep_counts_from_its_own_slot,
	   a_thread_that_starts_and_ends_in_a_sleep_has_its_slots,
	   the_time_before_an_exec_stays_with_the_old_program,
	   a_thread_that_begins_to_switch_is_soon_watched_no_more,
	   kernel_time_that_begins_in_a_sleep_does_not_go_to_the_code_before_it)
UNIT_LOOP(a_calm_process_seldom_wakes_sprof_and_has_each_sample, 2)
