/* Threads that begin, idle and end during a recording. */
#include "recorded.h"

#include "target/kernel.h"

enum { IDLE_THREADS = 60 };

static struct scripted_thread *leader, *worker;

static void worker_starts(void)
{
	worker = thread_start("worker", render);
}

static void worker_renders(void)
{
	thread_run(worker, render);
}

static void worker_exits(void)
{
	thread_exit(worker);
}

static void leader_exits(void)
{
	thread_exit(leader);
}

START_TEST(a_thread_counts_from_its_start_to_its_end)
{
	leader = thread_start("leader", compute);
	script_at(SLOT(20), worker_starts);
	script_at(SLOT(50), worker_exits);
	record();
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "render"), 30);
	ck_assert_uint_eq(SAMPLES(0), SLOTS + 30);
}
END_TEST

START_TEST(a_process_outlives_its_leader_and_ends_with_its_last_thread)
{
	leader = thread_start("leader", compute);
	worker_starts();
	script_at(SLOT(20), leader_exits);
	script_at(SLOT(70), worker_exits);
	ck_assert(record().target_ended);
	ck_assert_uint_eq(SAMPLES(.thread = "leader", .leaf = "compute"), 20);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "render"), 70);
	ck_assert_uint_eq(SAMPLES(0), 90);
}
END_TEST

START_TEST(an_idle_thread_that_wakes_is_seen_at_once)
{
	for (int i = 0; i < IDLE_THREADS; i++) {
		worker = thread_start(i == IDLE_THREADS - 1 ? "worker" : "idler", compute);
		thread_wait(worker, await, SYS_futex);
	}
	script_at(SLOT(80), worker_renders);
	record();
	ck_assert_uint_eq(SAMPLES(.thread = "idler", .leaf = "await"), (IDLE_THREADS - 1) * SLOTS);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "await"), 80);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "render"), SLOTS - 80);
}
END_TEST

static void worker_lives_unseen(void)
{
	worker_starts();
	kernel_sleep_until(kernel_now() + SLOT(10));
	worker_exits();
}

START_TEST(cpu_time_of_a_thread_that_was_never_seen_is_kept)
{
	settings.mode = MODE_CPU;
	leader = thread_start("leader", compute);
	thread_wait(leader, await, SYS_futex);
	script_at(SLOT(20), worker_lives_unseen);
	record();
	ck_assert_uint_eq(SAMPLES(.thread = "ended threads", .leaf = "[between samples]"), 10);
	ck_assert_uint_eq(SAMPLES(0), 10);
}
END_TEST

START_TEST(a_snapshot_has_one_sample_of_each_thread)
{
	settings.snapshot = true;
	leader = thread_start("leader", compute);
	thread_wait(leader, await, SYS_futex);
	worker_starts();
	worker->stop_delay_nsec = SLOT(70);
	record();
	ck_assert_uint_eq(SAMPLES(.thread = "leader", .leaf = "await"), 1);
	ck_assert_uint_eq(SAMPLES(.thread = "worker", .leaf = "render"), 1);
	ck_assert_uint_eq(SAMPLES(0), 2);
}
END_TEST

static void others_churn(void)
{
	use_ids_elsewhere(1000);
}

START_TEST(brief_threads_of_other_processes_are_not_looked_for_in_proc)
{
	thread_start("leader", compute);
	script_at(SLOT(10), others_churn);
	record();
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), SLOTS);
	ck_assert_uint_eq(opens_of_absent_threads(), 0);
}
END_TEST

START_TEST(a_command_counts_from_its_launch_if_sprof_is_late)
{
	thread_wait(thread_start("leader", compute), await, SYS_futex);
	settings.launched = true;
	settings.launch_nsec = kernel_now() - SLOT(30);
	script_at(SLOT(20), worker_starts);
	record();
	ck_assert_uint_eq(SAMPLES(.leaf = "await", .state = "waiting"), SLOTS);
	ck_assert_uint_eq(SAMPLES(.thread = "worker"), SLOTS - 30 - 20);
	ck_assert_uint_eq(recorded_stat(STAT_TICKS_MISSED), 29);
}
END_TEST

UNIT_SUITE(lives, a_command_counts_from_its_launch_if_sprof_is_late,
	   brief_threads_of_other_processes_are_not_looked_for_in_proc,
	   a_thread_counts_from_its_start_to_its_end,
	   a_process_outlives_its_leader_and_ends_with_its_last_thread,
	   an_idle_thread_that_wakes_is_seen_at_once,
	   cpu_time_of_a_thread_that_was_never_seen_is_kept,
	   a_snapshot_has_one_sample_of_each_thread)
