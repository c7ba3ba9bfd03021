/* Sampling without stops. */
#include "recorded.h"

#include "target/kernel.h"
#include "target/perf_ring.h"
#include <unistd.h>

static struct scripted_thread *leader;

START_TEST(a_perf_sample_has_its_thread_and_its_time)
{
	thread_start("leader", compute);
	struct scripted_thread *worker = thread_start("worker", compute);
	struct perf_ring ring;
	struct perf_sample sample;
	int64_t start = kernel_now();
	ck_assert(perf_ring_init(
		&ring, worker->tid,
		&(struct perf_settings){PERF_PERIODIC, SLOT(2), {1024, .sees_kernel = true}}));
	kernel_sleep_until(start + SLOT(5));
	for (int i = 1; i <= 2; i++) {
		ck_assert(perf_ring_next(&ring, &sample));
		ck_assert_int_eq(sample.tid, worker->tid);
		ck_assert_int_eq(sample.time_nsec, start + SLOT(2 * i));
	}
	ck_assert(!perf_ring_next(&ring, &sample));
	perf_ring_deinit(&ring);
}
END_TEST

START_TEST(a_sample_that_wraps_around_the_ring_is_whole)
{
	leader = thread_start("leader", compute);
	struct perf_ring ring;
	struct perf_sample first, sample;
	ck_assert(perf_ring_init(
		&ring, leader->tid,
		&(struct perf_settings){PERF_PERIODIC, SLOT(1), {1024, .sees_kernel = true}}));
	kernel_sleep_until(kernel_now() + SLOT(1));
	ck_assert(perf_ring_next(&ring, &first));
	unsigned split = 0;
	for (int i = 1; i < 10000; i++) {
		kernel_sleep_until(kernel_now() + SLOT(1));
		ck_assert(perf_ring_next(&ring, &sample));
		const struct memory_range *parts = sample.stack;
		ck_assert_int_eq(sample.time_nsec, first.time_nsec + SLOT(i));
		ck_assert_mem_eq(sample.registers.values, first.registers.values,
				 sizeof first.registers.values);
		ck_assert_uint_eq(parts[0].size + parts[1].size, first.stack[0].size);
		ck_assert_uint_eq(parts[1].address, first.stack[0].address + parts[0].size);
		split += parts[1].size > 0;
	}
	ck_assert_uint_gt(split, 0);
	perf_ring_deinit(&ring);
}
END_TEST

static void leader_execs(void)
{
	thread_exec(leader, "second", render);
}

START_TEST(perf_samples_from_before_an_exec_are_not_read_with_the_new_mappings)
{
	settings.nonblocking = true;
	leader = thread_start("leader", compute);
	script_at(SLOT(SLOTS / 2), leader_execs);
	record();
	ck_assert_uint_eq(leader->stops, 0);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute") + SAMPLES(.leaf = "render"), SLOTS);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), SLOTS / 2);
}
END_TEST

static void record_by_default(void)
{
	settings.ptrace = PTRACE_USE_AUTO;
	record();
}

static void leader_renders(void)
{
	thread_run(leader, render);
}

static void leader_computes(void)
{
	thread_run(leader, compute);
}

static void leader_waits(void)
{
	thread_wait(leader, await, SYS_read);
}

static void leader_remaps_and_renders(void)
{
	thread_remap_code(leader);
	thread_move(leader, render);
}

START_TEST(an_unread_sample_from_before_code_was_mapped_again_takes_no_name)
{
	leader = thread_start("leader", compute);
	script_before(SLOT(SLOTS / 2), "schedstat", leader, leader_remaps_and_renders);
	record_by_default();
	uint64_t replaced = SAMPLES(.leaf = "[replaced code]");
	ck_assert_uint_gt(replaced, 0);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute") + replaced + SAMPLES(.leaf = "render"), SLOTS);
	ck_assert_uint_gt(SAMPLES(.leaf = "render"), SLOTS / 4);
}
END_TEST

START_TEST(a_steady_thread_is_left_to_a_periodic_event)
{
	leader = thread_start("leader", compute);
	record_by_default();
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), SLOTS);
	ck_assert_uint_eq(leader->stops, 0);
	ck_assert_uint_lt(leader->perf_interrupts + leader->period_changes, SLOTS / 5);
	ck_assert_uint_gt(recorded_stat(STAT_PERF_SAMPLES), SLOTS * 9 / 10);
}
END_TEST

enum { SLOW_TIMER_NSEC = 25000 };

START_TEST(a_thread_that_switches_often_pays_at_few_switches_and_has_each_slot_right)
{
	set_timer_cost(SLOW_TIMER_NSEC);
	leader = thread_start("leader", compute);
	thread_switch_every(leader, SLOT(0.05));
	script_at(SLOT(30), leader_renders);
	script_at(SLOT(60), leader_waits);
	script_at(SLOT(90), leader_computes);
	record_by_default();
	/* Of its 1,400, only one that comes while a shot is armed. */
	ck_assert_uint_le(leader->timed_switches, 7);
	ck_assert_uint_eq(leader->stops, 0);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), 40);
	ck_assert_uint_eq(SAMPLES(.leaf = "render"), 30);
	ck_assert_uint_eq(SAMPLES(.leaf = "await"), 30);
}
END_TEST

START_TEST(a_shot_waits_through_switches_only_where_timers_are_fast)
{
	bool is_fast = _i;
	set_timer_cost(is_fast ? SLOW_TIMER_NSEC / 5 : SLOW_TIMER_NSEC);
	leader = thread_start("leader", compute);
	thread_switch_every(leader, 20000);
	record_by_default();
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), SLOTS);
	/* Beyond the shortest period, of 10 us, it waits for up to three timeslices. */
	ck_assert_uint_le(leader->longest_period_nsec, is_fast ? 70000 : 0);
	ck_assert_uint_ge(leader->longest_period_nsec, is_fast ? 50000 : 0);
	ck_assert_uint_le(leader->shots_at_once, is_fast ? 0 : SLOTS);
	ck_assert_uint_ge(leader->shots_at_once, is_fast ? 0 : SLOTS * 9 / 10);
}
END_TEST

static void leader_wakes_without_a_cpu(void)
{
	thread_queue(leader, await);
}

static void leader_gets_a_cpu_and_soon_computes(void)
{
	thread_run(leader, await);
	script_at(SLOT(80.02), leader_computes);
}

START_TEST(a_queued_thread_is_looked_for_once_and_earns_no_cpu_time_where_it_wakes)
{
	settings.mode = MODE_CPU;
	leader = thread_start("leader", compute);
	thread_switch_every(leader, SLOT(0.05));
	script_at(SLOT(20), leader_wakes_without_a_cpu);
	script_at(SLOT(80), leader_gets_a_cpu_and_soon_computes);
	record_by_default();
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), SAMPLES(0));
	ck_assert_uint_ge(SAMPLES(0), 39);
	ck_assert_uint_le(leader->perf_interrupts, 40 + 2);
	ck_assert(leader->period_changes > 1 && leader->period_changes <= 40 / 4);
}
END_TEST

static void leader_renders_in_the_kernel(void)
{
	leader_renders();
	leader->is_in_kernel = true;
}

static void record_time_in_the_kernel(enum ptrace_use ptrace, int64_t switch_nsec)
{
	allow_perf(PERF_USER_ONLY);
	settings.ptrace = ptrace;
	leader = thread_start("leader", compute);
	thread_switch_every(leader, switch_nsec);
	script_at(SLOT(SLOTS / 2), leader_renders_in_the_kernel);
	record();
	ck_assert_uint_eq(SAMPLES(0), SLOTS);
	ck_assert_uint_le(SAMPLES(.leaf = "compute"), SLOTS / 2 + 1);
}

/* With a periodic event, and then with a one-shot one. */
START_TEST(time_in_the_kernel_keeps_its_stack_for_an_ordinary_user)
{
	record_time_in_the_kernel(PTRACE_USE_AUTO, _i * SLOT(0.05));
	/* Until a second sample is withheld; a periodic event takes a kernel tick to show that. */
	uint64_t marked = SAMPLES(.leaf = "[in the kernel]");
	ck_assert_uint_le(marked, _i == 0 ? 7 : 2);
	ck_assert_uint_ge(SAMPLES(.leaf = "render") + marked, SLOTS / 2 - 1);
	ck_assert_uint_le(leader->stops, SLOTS / 2);
	ck_assert_uint_gt(recorded_stat(STAT_PERF_WITHHELD), marked);
}
END_TEST

START_TEST(without_stops_time_in_the_kernel_stands_under_a_marker)
{
	record_time_in_the_kernel(PTRACE_USE_NEVER, _i * SLOT(0.05));
	ck_assert_uint_ge(SAMPLES(.leaf = "[in the kernel]"), SLOTS / 2 - 1);
	ck_assert_uint_eq(leader->stops, 0);
}
END_TEST

START_TEST(without_perf_events_a_running_thread_is_stopped)
{
	allow_perf(PERF_REFUSED);
	leader = thread_start("leader", compute);
	record_by_default();
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), SLOTS);
	ck_assert_uint_eq(leader->stops, SLOTS);
}
END_TEST

/* The ring of a one-shot event, with its control page. */
static size_t small_ring_bytes(void)
{
	return (size_t)getpagesize() + MAX((size_t)getpagesize(), 16 * 1024);
}

START_TEST(threads_share_too_little_locked_memory)
{
	enum { THREADS = 48 };
	limit_locked_memory(THREADS * small_ring_bytes() + 256 * 1024);
	settings.nonblocking = true;
	for (int i = 0; i < THREADS; i++)
		thread_start("worker", compute);
	record();
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), THREADS * SLOTS);
}
END_TEST

START_TEST(a_refused_ring_is_had_once_another_is_unused)
{
	limit_locked_memory(small_ring_bytes());
	settings.nonblocking = true;
	leader = thread_start("leader", compute);
	thread_start("worker", render);
	script_at(SLOT(10), leader_waits);
	record();
	uint64_t without_stack = SAMPLES(.thread = "worker", .leaf = "[no perf event]");
	ck_assert_uint_eq(without_stack + SAMPLES(.leaf = "render"), SLOTS);
	ck_assert(without_stack >= 10 && without_stack <= SLOTS / 2 + 1);
}
END_TEST

static void worker_starts(void)
{
	thread_start("worker", render);
}

START_TEST(a_periodic_ring_gives_way_to_a_thread_without_any)
{
	size_t periodic_ring_bytes = (size_t)getpagesize() + 128 * 1024;
	limit_locked_memory(periodic_ring_bytes + small_ring_bytes() / 2);
	settings.nonblocking = true;
	thread_start("leader", compute);
	script_at(SLOT(50), worker_starts);
	record();
	ck_assert_uint_eq(SAMPLES(.leaf = "[no perf event]"), 0);
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), SLOTS);
	ck_assert_uint_ge(SAMPLES(.leaf = "render"), SLOTS - 51);
}
END_TEST

UNIT_SUITE(perf_samples, a_perf_sample_has_its_thread_and_its_time,
	   a_sample_that_wraps_around_the_ring_is_whole,
	   perf_samples_from_before_an_exec_are_not_read_with_the_new_mappings,
	   an_unread_sample_from_before_code_was_mapped_again_takes_no_name,
	   a_steady_thread_is_left_to_a_periodic_event,
	   a_thread_that_switches_often_pays_at_few_switches_and_has_each_slot_right,
	   a_queued_thread_is_looked_for_once_and_earns_no_cpu_time_where_it_wakes,
	   without_perf_events_a_running_thread_is_stopped, threads_share_too_little_locked_memory,
	   a_refused_ring_is_had_once_another_is_unused,
	   a_periodic_ring_gives_way_to_a_thread_without_any)
UNIT_LOOP(time_in_the_kernel_keeps_its_stack_for_an_ordinary_user, 2)
UNIT_LOOP(without_stops_time_in_the_kernel_stands_under_a_marker, 2)
UNIT_LOOP(a_shot_waits_through_switches_only_where_timers_are_fast, 2)
