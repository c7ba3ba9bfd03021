#include "unit.h"

#include "base/clock.h"
#include "record/writer/allowance.h"

enum { STEPS_IN_A_SECOND = 100, WORK_OF_A_SAMPLE = 2 * WORK_OF_AN_ITEM };

#define FILE_UNIT_NSEC 120.0
#define JQ_UNIT_NSEC 330.0
#define STALLED_UNIT_NSEC 1e9

static struct allowance allowance;
static int64_t now;

/* Offers heap samples evenly for a second, and returns how many are kept. */
static int offer(int samples, double unit_nsec)
{
	int kept = 0;
	double due = 0;
	for (int step = 0; step < STEPS_IN_A_SECOND; step++) {
		now += NSEC_PER_SEC / STEPS_IN_A_SECOND;
		allowance_advance(&allowance, now, unit_nsec);
		for (int i = 0; i < samples / STEPS_IN_A_SECOND; i++) {
			due += 1 / allowance_thinning(&allowance);
			if (due >= 1) {
				due--;
				kept++;
				allowance_spend(&allowance, WORK_OF_A_SAMPLE);
			}
		}
	}
	return kept;
}

static double seconds_to_write(int samples, double unit_nsec)
{
	return (double)samples * WORK_OF_A_SAMPLE * unit_nsec / NSEC_PER_SEC;
}

static void check_flood(double unit_nsec)
{
	enum { FLOOD = 1000000 };
	allowance_init(&allowance, NSEC_PER_SEC, now);
	ck_assert_double_lt(seconds_to_write(offer(FLOOD, unit_nsec), unit_nsec), 0.8);
	for (int second = 0; second < 3; second++)
		ck_assert_double_eq_tol(seconds_to_write(offer(FLOOD, unit_nsec), unit_nsec),
					1.0 / 3, 0.01);
	offer(0, unit_nsec);
	ck_assert_double_eq(allowance_thinning(&allowance), 1);
}

START_TEST(a_flood_takes_a_third_of_the_writers_time)
{
	check_flood(FILE_UNIT_NSEC);
	check_flood(JQ_UNIT_NSEC);
}
END_TEST

START_TEST(a_writer_of_unknown_speed_is_trusted_with_one_burst)
{
	allowance_init(&allowance, NSEC_PER_MSEC, now);
	ck_assert_int_eq(offer(50000, 0), 50000);
	offer(1000000, 0);
	ck_assert_double_lt(seconds_to_write(offer(1000000, 0), JQ_UNIT_NSEC), 1.0 / 3);
}
END_TEST

START_TEST(a_stalled_reader_thins_no_ordinary_program)
{
	allowance_init(&allowance, NSEC_PER_SEC, now);
	for (int second = 0; second < 60; second++)
		ck_assert_int_eq(offer(10000, STALLED_UNIT_NSEC), 10000);
}
END_TEST

START_TEST(a_debt_is_soon_forgiven)
{
	allowance_init(&allowance, NSEC_PER_SEC, now);
	allowance_spend(&allowance, UINT32_MAX);
	ck_assert(allowance_is_spent(&allowance));
	offer(0, FILE_UNIT_NSEC);
	ck_assert(!allowance_is_spent(&allowance));
}
END_TEST

UNIT_SUITE(allowance, a_flood_takes_a_third_of_the_writers_time,
	   a_writer_of_unknown_speed_is_trusted_with_one_burst,
	   a_stalled_reader_thins_no_ordinary_program, a_debt_is_soon_forgiven)
