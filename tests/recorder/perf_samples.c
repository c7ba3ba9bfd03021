/* Sampling without stops. */
#include "recorded.h"

#include "record/source/policy.h"
#include "target/kernel.h"
#include "target/perf_ring.h"

static struct scripted_thread *leader;

START_TEST(a_perf_sample_has_its_thread_and_its_time)
{
	thread_start("leader", compute);
	struct scripted_thread *worker = thread_start("worker", compute);
	struct perf_ring ring;
	struct perf_sample sample;
	int64_t start = kernel_now();
	ck_assert(perf_ring_init(&ring, worker->tid, SLOT(2), 1024));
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
	/* The last slot before the exec has no sample yet, and so takes the next program's. */
	ck_assert_uint_eq(SAMPLES(.leaf = "compute"), SLOTS / 2 - 1);
}
END_TEST

static const struct {
	struct program_history history;
	struct capabilities capabilities;
	enum method method;
} choices[] = {
	{{.harmed_by_stops = false}, {.may_stop = true, .has_perf_events = true}, METHOD_STOP},
	{{.harmed_by_stops = true}, {.may_stop = true, .has_perf_events = true}, METHOD_PERF},
	{{.harmed_by_stops = true}, {.may_stop = true, .has_perf_events = false}, METHOD_STOP},
	{{.harmed_by_stops = false}, {.may_stop = false, .has_perf_events = true}, METHOD_PERF},
	{{.harmed_by_stops = false}, {.may_stop = false, .has_perf_events = false}, METHOD_PERF},
};

START_TEST(the_method_follows_from_history_and_capabilities)
{
	ck_assert_int_eq(choose_method(&choices[_i].history, &choices[_i].capabilities),
			 choices[_i].method);
}
END_TEST

UNIT_SUITE(perf_samples, a_perf_sample_has_its_thread_and_its_time,
	   perf_samples_from_before_an_exec_are_not_read_with_the_new_mappings)
UNIT_LOOP(the_method_follows_from_history_and_capabilities, COUNT_OF(choices))
