#include "unit.h"

#include "record/account/growth.h"

enum { PAGE = 4096, HUGE_PAGE = 2 << 20 };

/* The share of the first of two threads. */
static uint64_t first_share(uint64_t bytes, uint64_t anonymous, uint64_t first, uint64_t second)
{
	struct fault_share shares[] = {{.faults = first}, {.faults = second}};
	growth_divide(&(struct resident_rise){bytes, anonymous, PAGE, HUGE_PAGE}, shares, 2);
	ck_assert_uint_eq(shares[0].bytes + shares[1].bytes, bytes);
	return shares[shares[0].faults != first].bytes;
}

START_TEST(a_rise_is_shared_by_faults)
{
	ck_assert_uint_eq(first_share(400 * PAGE, 400 * PAGE, 300, 100), 300 * PAGE);
	ck_assert_uint_eq(first_share(40 * PAGE, 40 * PAGE, 300, 100), 30 * PAGE);
	/* Each fault on a file maps the pages around it too. */
	ck_assert_uint_eq(first_share(6400 * PAGE, 0, 300, 100), 4800 * PAGE);
}
END_TEST

START_TEST(huge_pages_count_at_their_size)
{
	uint64_t rise = 40 * HUGE_PAGE + 2000 * PAGE;
	ck_assert_uint_eq(first_share(rise, rise, 2000, 40), 2000 * PAGE);
	rise = 40 * HUGE_PAGE + 3 * PAGE;
	ck_assert_uint_eq(first_share(rise, rise, 3, 40), 3 * PAGE);
	rise = 40 * HUGE_PAGE;
	ck_assert_uint_eq(first_share(rise, rise, 10, 30), 10 * HUGE_PAGE);
}
END_TEST

UNIT_SUITE(growth, a_rise_is_shared_by_faults, huge_pages_count_at_their_size)
