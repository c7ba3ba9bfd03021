/* Rotation while something is in flight. Each run must stand alone, and all must add up. */
#include "recorded.h"

#include "target/kernel.h"

enum { RUNS = 4, RUN_SLOTS = SLOTS / RUNS };

static struct scripted_thread *leader, *worker;

static void start_threads(void)
{
	settings.window_usec = settings.rotate_usec = SLOT(RUN_SLOTS) / NSEC_PER_USEC;
	leader = thread_start("leader", compute);
	worker = thread_start("worker", compute);
	thread_wait(leader, await, SYS_epoll_pwait);
}

/* The scripted clock would otherwise leave the writer thread behind. */
static void keep_writer_up(void)
{
	for (int run = 1; run < RUNS; run++)
		script_at(SLOT(run * RUN_SLOTS + RUN_SLOTS / 2.0), wait_for_window);
}

/* A run ends with the first tick after its time, so it may have one slot of the next. */
static void check_each_run(const char *thread, const char *leaf)
{
	ck_assert_uint_eq(recorded_runs(), RUNS);
	ck_assert_uint_eq(SAMPLES(.thread = thread, .leaf = leaf), SLOTS);
	for (unsigned run = 1; run <= RUNS; run++) {
		uint64_t count = SAMPLES(.run = run, .thread = thread, .leaf = leaf);
		ck_assert_msg(count + 1 >= RUN_SLOTS && count <= RUN_SLOTS + 1,
			      "run %u has %d samples of %s", run, (int)count, thread);
	}
}

START_TEST(a_stack_that_was_read_once_is_named_in_every_run)
{
	start_threads();
	keep_writer_up();
	record();
	check_each_run("leader", "await");
	check_each_run("worker", "compute");
	ck_assert_uint_eq(SAMPLES(.thread = "leader", .syscall = "epoll_pwait"), SLOTS);
	ck_assert_str_eq(recorded_command(), "first");
}
END_TEST

static void worker_is_slow_to_stop(void)
{
	worker->stop_delay_nsec = SLOT(10);
}

START_TEST(a_stop_is_asked_for_in_one_run_and_comes_in_the_next)
{
	start_threads();
	keep_writer_up();
	script_at(SLOT(RUN_SLOTS - 5), worker_is_slow_to_stop);
	record();
	check_each_run("worker", "compute");
	ck_assert(!worker->attached);
}
END_TEST

static void worker_renders(void)
{
	thread_run(worker, render);
}

START_TEST(perf_samples_wait_across_a_rotation)
{
	start_threads();
	keep_writer_up();
	settings.nonblocking = true;
	script_at(SLOT(2 * RUN_SLOTS - 1), worker_renders);
	record();
	check_each_run("worker", NULL);
	ck_assert_uint_eq(worker->stops, 0);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute") + SAMPLES(.leaf = "render"), SLOTS);
	/* A slot gets a sample from before the next tick, or from a few slots earlier. */
	ck_assert_uint_ge(SAMPLES(.leaf = "compute"), 2 * RUN_SLOTS - 2);
	ck_assert_uint_le(SAMPLES(.leaf = "compute"), 2 * RUN_SLOTS + 2);
}
END_TEST

static void worker_waits(void)
{
	thread_wait(worker, await, SYS_futex);
}

static void worker_runs_unseen(void)
{
	thread_run(worker, render);
	script_at(SLOT(3 * RUN_SLOTS + 11), worker_waits);
}

static void sampler_is_held_up(void)
{
	script_at(SLOT(3 * RUN_SLOTS + 5), worker_runs_unseen);
	kernel_sleep_until(kernel_now() + SLOT(15));
}

START_TEST(cpu_time_goes_to_a_stack_from_an_earlier_run)
{
	start_threads();
	keep_writer_up();
	settings.mode = MODE_CPU;
	script_at(SLOT(10), worker_waits);
	script_at(SLOT(3 * RUN_SLOTS + 2), sampler_is_held_up);
	record();
	ck_assert_uint_eq(SAMPLES(.run = 2) + SAMPLES(.run = 3), 0);
	ck_assert_uint_ge(SAMPLES(.run = RUNS, .thread = "worker", .leaf = "compute"), 5);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), SAMPLES(0));
}
END_TEST

START_TEST(a_stalled_writer_postpones_rotation_and_loses_nothing)
{
	start_threads();
	script_at(SLOT(1), stall_writer);
	script_at(SLOT(RUN_SLOTS + 5), worker_renders);
	script_at(SLOT(SLOTS - 5), resume_writer);
	record();
	ck_assert_uint_lt(recorded_runs(), RUNS);
	ck_assert_uint_eq(SAMPLES(.thread = "leader", .leaf = "await"), SLOTS);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), RUN_SLOTS + 5);
	ck_assert_uint_eq(SAMPLES(.leaf = "render"), SLOTS - RUN_SLOTS - 5);
}
END_TEST

UNIT_SUITE(rotation, a_stack_that_was_read_once_is_named_in_every_run,
	   a_stop_is_asked_for_in_one_run_and_comes_in_the_next,
	   perf_samples_wait_across_a_rotation, cpu_time_goes_to_a_stack_from_an_earlier_run,
	   a_stalled_writer_postpones_rotation_and_loses_nothing)
