#include "unit.h"

#include "record/account/resident_pages.h"

enum { MIB = 1 << 20, OLDER_MIB = 100, STACKS = 2 };

static struct sample_buffer buffer;
static struct resident_pages pages;
static struct random dice;
static struct page_reading reading;
static const struct raw_stack *stacks[STACKS];
static uint64_t absent_from, absent_to, unsampled_bytes, checks;

static bool is_absent(void *context, uint64_t address)
{
	(void)context;
	checks++;
	return address >= absent_from * MIB && address < absent_to * MIB;
}

static uint64_t take_unsampled_bytes(void *context)
{
	(void)context;
	return unsampled_bytes;
}

static void set_up(void)
{
	sample_buffer_init(&buffer, 1000, false);
	stacks[0] = stack_table_marker(&buffer.stacks, "first", false);
	stacks[1] = stack_table_marker(&buffer.stacks, "second", false);
	reading = (struct page_reading){&buffer,
					1,
					(uint64_t)OLDER_MIB * MIB,
					2 * MIB,
					{is_absent, take_unsampled_bytes, NULL},
					&dice};
	resident_pages_init(&pages, reading.resident_bytes);
}

static void tear_down(void)
{
	resident_pages_deinit(&pages);
	sample_buffer_deinit(&buffer);
}

/* A sample of one MiB, at that many MiB and pages. */
static void touch(int stack, uint64_t mib, uint64_t page)
{
	struct raw_charge charge = {.stack = stacks[stack], .bytes = MIB};
	resident_pages_add(&pages, &reading, charge, mib * MIB + page * 4096, false);
}

static void settle_at(uint64_t grown_mib, int readings)
{
	reading.resident_bytes = (OLDER_MIB + grown_mib) * MIB;
	for (int i = 0; i < readings; i++) {
		reading.ts_usec += 5000;
		resident_pages_settle(&pages, &reading);
	}
}

static int64_t held_mib(int stack)
{
	int64_t bytes = 0;
	array_for_each (change, &buffer.batch->pages)
		if (change->charge.stack == stacks[stack])
			bytes += (change->released ? -1 : 1) * (int64_t)change->charge.bytes;
	return bytes / MIB;
}

/* The first stack has the 40 MiB from 100 on, and the second those from 200 on. */
static void grow_both(void)
{
	set_up();
	for (uint64_t i = 0; i < 40; i++) {
		touch(0, 100 + i, 0);
		touch(1, 200 + i, 0);
	}
	settle_at(80, 1000);
}

START_TEST(a_fall_is_of_the_pages_that_are_gone)
{
	grow_both();
	absent_from = 100, absent_to = 140;
	settle_at(40, 1);
	ck_assert_int_eq(held_mib(0), 0);
	ck_assert_int_eq(held_mib(1), 40);
	tear_down();
}
END_TEST

START_TEST(a_fall_of_older_memory_releases_nothing)
{
	grow_both();
	settle_at(30, 2);
	ck_assert_int_eq(held_mib(0) + held_mib(1), 80);
	ck_assert_int_eq(resident_pages_deficit(&pages, reading.resident_bytes), 0);
	tear_down();
}
END_TEST

/* Faults in system calls may have raised the level by as much as it fell. */
START_TEST(pages_that_leave_without_a_fall_have_moved)
{
	grow_both();
	absent_from = 100, absent_to = 140;
	unsampled_bytes = (uint64_t)_i * 40 * MIB;
	settle_at(80, 5000);
	ck_assert_int_eq(held_mib(0), _i ? 0 : 40);
	tear_down();
}
END_TEST

static int64_t deficit_mib(void)
{
	return resident_pages_deficit(&pages, reading.resident_bytes) / MIB;
}

/* The call is first seen after 8 * _i MiB. Growth without samples hides the last 8 of its fall. */
START_TEST(a_slow_unmapping_is_neither_a_move_nor_growth)
{
	grow_both();
	absent_from = 100, absent_to = 140;
	resident_pages_expire(&pages);
	for (uint64_t level = 80 - 8 * (uint64_t)_i; level >= 48; level -= 4) {
		settle_at(level, 3);
		ck_assert_int_le(deficit_mib(), 4);
	}
	settle_at(48, 100);
	ck_assert_int_eq(held_mib(0), 0);
	ck_assert_int_eq(held_mib(1), 40);
	ck_assert_int_eq(deficit_mib(), 8);
	ck_assert(!resident_pages_are_unsettled(&pages));
	tear_down();
}
END_TEST

START_TEST(a_fall_long_after_a_move_takes_only_its_size)
{
	grow_both();
	absent_from = 100, absent_to = 140;
	resident_pages_expire(&pages);
	settle_at(80, 100);
	settle_at(50, 2);
	ck_assert_int_eq(held_mib(0), 10);
	tear_down();
}
END_TEST

START_TEST(a_block_that_is_always_present_holds_only_its_size)
{
	set_up();
	for (uint64_t round = 1; round <= 200; round++) {
		touch(0, 100 + round, 0);
		for (uint64_t i = 0; i < 4; i++)
			touch(1, 1000 + i, round % 100);
		settle_at(round + 4, 1);
	}
	ck_assert_int_eq(held_mib(0), 200);
	ck_assert_int_le(held_mib(1), 8);
	tear_down();
}
END_TEST

START_TEST(many_pages_take_little_room_and_few_checks)
{
	enum { ROUNDS = 10000 };
	set_up();
	for (uint64_t round = 1; round <= ROUNDS; round++) {
		touch(round % 2 == 1, round + round % 2 * ROUNDS, 0);
		settle_at(round, 1);
	}
	ck_assert_uint_le(pages.pages.count, 2560);
	ck_assert_uint_lt(checks, 8 * ROUNDS);
	absent_to = ROUNDS + 1;
	settle_at(ROUNDS / 2, 1);
	ck_assert_int_eq(held_mib(0), 0);
	ck_assert_int_eq(held_mib(1), ROUNDS / 2);
	tear_down();
}
END_TEST

UNIT_SUITE(resident_pages, a_fall_is_of_the_pages_that_are_gone,
	   a_fall_of_older_memory_releases_nothing, a_fall_long_after_a_move_takes_only_its_size,
	   a_block_that_is_always_present_holds_only_its_size,
	   many_pages_take_little_room_and_few_checks)
UNIT_LOOP(a_slow_unmapping_is_neither_a_move_nor_growth, 4)
UNIT_LOOP(pages_that_leave_without_a_fall_have_moved, 2)
