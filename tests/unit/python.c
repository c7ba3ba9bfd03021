/* The parts of the Python reader that need no target. */
#include "base/cleanup.h"
#include "base/macros.h"
#include "runtime/python/dispatch.h"
#include "runtime/python/positions.h"
#include "runtime/snapshot.h"
#include "unit.h"

#include <stdio.h>
#include <string.h>

static void assert_position(const position_table *table, uint64_t instruction,
			    struct python_position expected)
{
	const struct position_range *range = positions_find(table, instruction);
	ck_assert_ptr_nonnull(range);
	ck_assert_mem_eq(&range->position, &expected, sizeof expected);
}

#define ENTRY(kind, instructions) (0x80 | (kind) << 3 | ((instructions)-1))

/* clang-format off */
static const uint8_t locations[] = {
	ENTRY(1, 2), 0x25,				/* short */
	ENTRY(12, 1), 4, 90,				/* one line, two further down */
	ENTRY(15, 1),					/* none */
	ENTRY(13, 1), 3,				/* no columns, one line up */
	ENTRY(14, 1), 0x48, 0x03, 2, 0x6d, 0x04, 0,	/* long: 100 lines down, column 300 */
};
/* clang-format on */

START_TEST(every_kind_of_location_is_decoded)
{
	AUTO_ARRAY position_table table = {0};
	positions_decode_locations(&table, locations, sizeof locations, 7);
	assert_position(&table, 1, (struct python_position){7, 7, 10, 15});
	assert_position(&table, 2, (struct python_position){9, 9, 4, 90});
	assert_position(&table, 3, (struct python_position){0, 0, -1, -1});
	assert_position(&table, 4, (struct python_position){8, 8, -1, -1});
	assert_position(&table, 5, (struct python_position){108, 110, 300, -1});
	ck_assert_ptr_null(positions_find(&table, 6));
}
END_TEST

START_TEST(a_table_that_is_cut_short_keeps_its_whole_entries)
{
	AUTO_ARRAY position_table table = {0};
	positions_decode_locations(&table, locations, sizeof locations - 1, 7);
	ck_assert_ptr_nonnull(positions_find(&table, 4));
	ck_assert_ptr_null(positions_find(&table, 5));
}
END_TEST

START_TEST(line_deltas_add_up_across_empty_entries)
{
	static const uint8_t lines[] = {4, 1, 0, 127, 2, 73, 2, 0x80, 2, 0xff};
	AUTO_ARRAY position_table table = {0};
	positions_decode_lines(&table, lines, sizeof lines, 10);
	assert_position(&table, 1, (struct python_position){11, 0, -1, -1});
	assert_position(&table, 2, (struct python_position){211, 0, -1, -1});
	assert_position(&table, 3, (struct python_position){0, 0, -1, -1});
	assert_position(&table, 4, (struct python_position){210, 0, -1, -1});
}
END_TEST

enum { PAGE = 4096 };

/* Each byte is the low byte of its address plus `shift`. */
struct pattern {
	struct memory memory;
	uint8_t shift;
	uint64_t unmapped_page;
	unsigned calls, ranges;
};

static size_t read_pattern(const struct memory *memory, const struct memory_range *ranges,
			   size_t count)
{
	struct pattern *pattern = CONTAINER_OF(memory, struct pattern, memory);
	size_t total = 0;
	pattern->calls++;
	pattern->ranges = (unsigned)count;
	for (size_t i = 0; i < count; i++) {
		for (size_t at = 0; at < ranges[i].size; at++, total++) {
			uint64_t address = ranges[i].address + at;
			if (address / PAGE == pattern->unmapped_page)
				return total;
			((uint8_t *)ranges[i].buffer)[at] = (uint8_t)(address + pattern->shift);
		}
	}
	return total;
}

static bool reads_as(const struct snapshot *snapshot, uint64_t address, uint8_t shift)
{
	uint8_t bytes[16];
	return memory_read(&snapshot->memory, address, bytes, sizeof bytes) &&
	       bytes[0] == (uint8_t)(address + shift) &&
	       bytes[15] == (uint8_t)(address + 15 + shift);
}

START_TEST(a_snapshot_prefetches_what_the_last_one_read)
{
	struct pattern live = {.memory.read = read_pattern};
	AUTO(snapshot_deinit) struct snapshot snapshot = {0};
	AUTO_ARRAY prefetch_list prefetch = {0};
	snapshot_take(&snapshot, &prefetch, &live.memory);
	ck_assert(reads_as(&snapshot, 9 * PAGE + 5, 0) && reads_as(&snapshot, 3 * PAGE - 8, 0));

	live.calls = 0;
	live.shift = 1;
	snapshot_take(&snapshot, &prefetch, &live.memory);
	live.shift = 2;
	ck_assert(reads_as(&snapshot, 9 * PAGE + 5, 1) && reads_as(&snapshot, 3 * PAGE - 8, 1));
	ck_assert_uint_eq(live.calls, 1);
	ck_assert_uint_eq(live.ranges, 2);
	ck_assert(reads_as(&snapshot, 9 * PAGE + 2000, 2));

	for (int i = 0; i < 20; i++)
		snapshot_take(&snapshot, &prefetch, &live.memory);
	ck_assert_uint_eq(prefetch.count, 0);
}
END_TEST

START_TEST(an_unmapped_page_spoils_no_other)
{
	struct pattern live = {.memory.read = read_pattern};
	AUTO(snapshot_deinit) struct snapshot snapshot = {0};
	AUTO_ARRAY prefetch_list prefetch = {0};
	for (int turn = 0; turn < 3; turn++) {
		live.shift = (uint8_t)turn;
		live.unmapped_page = turn ? 4 : 0;
		snapshot_take(&snapshot, &prefetch, &live.memory);
		for (uint64_t page = 2; page <= 6; page += 2)
			ck_assert(reads_as(&snapshot, page * PAGE, live.shift) ==
				  (page != live.unmapped_page));
	}
	ck_assert_uint_eq(prefetch.count, 2);
}
END_TEST

START_TEST(dispatch_is_told_from_work)
{
	ck_assert(python_is_dispatch("_PyEval_EvalFrameDefault.cold"));
	ck_assert(python_is_dispatch("cfunction_vectorcall_O.lto_priv.0"));
	ck_assert(!python_is_dispatch("_PyObject_Calloc"));
	ck_assert(!python_is_dispatch("list_sort_impl"));
}
END_TEST

UNIT_SUITE(python, every_kind_of_location_is_decoded,
	   a_table_that_is_cut_short_keeps_its_whole_entries,
	   line_deltas_add_up_across_empty_entries, a_snapshot_prefetches_what_the_last_one_read,
	   an_unmapped_page_spoils_no_other, dispatch_is_told_from_work)
