#include "unit.h"

#include "base/clock.h"
#include "record/account/fault_pace.h"
#include "record/account/fault_streak.h"

enum { READINGS_PER_SEC = 200 };

static const struct fault_budget budget = {1000, 16, 128};

/* A thread that repeats a loop of faults, of which only the last is in a second function. */
struct loop {
	struct fault_pace pace;
	struct random random;
	uint64_t period, counted;
	uint64_t samples, faults, last_faults;
};

static void run_loop(struct loop *loop, uint64_t length, uint64_t loops_a_reading, int seconds)
{
	static const char stacks[2];
	loop->samples = loop->faults = loop->last_faults = 0;
	for (int reading = 0; reading < seconds * READINGS_PER_SEC; reading++) {
		for (uint64_t fault = 1; fault <= length * loops_a_reading; fault++) {
			if (++loop->counted % loop->period != 0)
				continue;
			bool is_last = fault % length == 0;
			fault_pace_note(&loop->pace, loop->period, &stacks[is_last]);
			loop->samples++;
			loop->faults += loop->period;
			loop->last_faults += is_last * loop->period;
		}
		if (fault_pace_advance(&loop->pace, loop->period, NSEC_PER_SEC / READINGS_PER_SEC,
				       &budget)) {
			loop->period = fault_pace_choose(&loop->pace, loop->period, &loop->random);
			loop->counted = 0;
		}
	}
}

START_TEST(the_period_follows_the_rate)
{
	struct loop loop = {.period = 1};
	run_loop(&loop, 5, 1, 1);
	ck_assert_uint_eq(loop.samples, 1000);
	run_loop(&loop, 5, 1000, 1);
	run_loop(&loop, 5, 1000, 2);
	ck_assert_uint_lt(loop.samples, 2 * 1200);
	ck_assert_uint_gt(loop.faults, 2 * 1000000 * 98 / 100);
	run_loop(&loop, 5, 1, 4);
	ck_assert_uint_eq(loop.period, 1);
}
END_TEST

/* Each new period begins between two turns of the loop, which is the worst case. */
START_TEST(no_loop_keeps_step)
{
	uint64_t length = 2 + (uint64_t)_i;
	struct loop loop = {.period = 1, .random = {length}};
	run_loop(&loop, length, 60 / length + 1, 20);
	ck_assert_uint_gt(loop.period, 1);
	ck_assert_double_eq_tol((double)loop.last_faults / (double)loop.faults, 1 / (double)length,
				0.05);
}
END_TEST

/* One reading each millisecond, of a thread that touches a MiB in each. Returns the last outcome.
 */
static enum rest_outcome run_streak(struct fault_streak *streak, const struct raw_stack *stack,
				    int64_t *msec, int64_t until_msec, int *rested_msec)
{
	enum rest_outcome outcome = NO_REST;
	while (*msec < until_msec && outcome != REST_IN_DOUBT) {
		int64_t now = ++*msec * NSEC_PER_MSEC;
		if (streak->phase == STREAK_RESTING)
			++*rested_msec;
		else
			fault_streak_note(
				streak, &(struct raw_charge){{1, 1}, stack, .bytes = 1 << 20}, now);
		outcome = fault_streak_advance(streak, 1 << 20, NSEC_PER_MSEC, now);
	}
	return outcome;
}

START_TEST(a_rest_counts_only_between_samples_of_one_function)
{
	struct stack_table table = {0};
	struct fault_streak streak = {0};
	const struct raw_stack *first = stack_table_marker(&table, "first", false);
	const struct raw_stack *second = stack_table_marker(&table, "second", false);
	int64_t msec = 0;
	int rested = 0;
	run_streak(&streak, first, &msec, 80, &rested);
	ck_assert_int_eq(rested, 0);
	ck_assert_int_ne(run_streak(&streak, first, &msec, 600, &rested), REST_IN_DOUBT);
	ck_assert_int_gt(rested, 400);
	ck_assert_int_eq(run_streak(&streak, second, &msec, 640, &rested), REST_IN_DOUBT);
	rested = 0;
	run_streak(&streak, second, &msec, msec + 80, &rested);
	ck_assert_int_eq(rested, 0);
	fault_streak_deinit(&streak);
	stack_table_deinit(&table);
}
END_TEST

UNIT_SUITE(fault_pace, the_period_follows_the_rate,
	   a_rest_counts_only_between_samples_of_one_function)
UNIT_LOOP(no_loop_keeps_step, 50)
