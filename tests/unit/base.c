#include "unit.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/interval_tree.h"
#include "base/map.h"
#include "base/random.h"
#include "base/table.h"
#include "base/utf8.h"

START_TEST(interned_ids_are_dense_and_keys_never_move)
{
	AUTO(interner_deinit) struct interner interner = {0};
	ck_assert_uint_eq(interner_find(&interner, "a", 1), 0);
	const char *first = interner_get(&interner, interner_add(&interner, "abc", 2))->bytes;
	for (int round = 0; round < 2; round++)
		for (uint32_t key = 2; key <= 5000; key++)
			ck_assert_uint_eq(interner_add(&interner, &key, sizeof key), key);
	ck_assert_ptr_eq(interner_get(&interner, 1)->bytes, first);
	ck_assert_str_eq(first, "ab");
}
END_TEST

START_TEST(table_values_start_at_zero)
{
	AUTO(table_deinit) struct table counts = TABLE_OF(uint64_t);
	for (uint32_t i = 0; i < 300; i++)
		++*(uint64_t *)table_at(&counts, &(uint32_t){i % 100}, sizeof i);
	ck_assert_uint_eq(table_count(&counts), 100);
	ck_assert_uint_eq(*(uint64_t *)table_value(&counts, 100), 3);
	ck_assert_ptr_null(table_find(&counts, "x", 1));
}
END_TEST

START_TEST(map_agrees_with_an_array_under_churn)
{
	AUTO(map_deinit) struct map map = {0};
	void *expected[500] = {0};
	struct random random = {1};
	for (int step = 0; step < 20000; step++) {
		uint64_t key = random_below(&random, 500);
		if (random_below(&random, 2)) {
			expected[key] = &expected[key];
			map_put(&map, key, expected[key]);
		} else {
			ck_assert_ptr_eq(map_remove(&map, key), TAKE(expected[key]));
		}
	}
	for (uint64_t key = 0; key < 500; key++)
		ck_assert_ptr_eq(map_get(&map, key), expected[key]);
}
END_TEST

static struct interval *add_interval(struct interval_tree *tree, uint64_t start, uint64_t end)
{
	struct interval *item = xcalloc(1, sizeof *item);
	*item = (struct interval){start, end};
	interval_tree_insert(tree, item);
	return item;
}

START_TEST(intervals_exclude_their_ends)
{
	AUTO(interval_tree_deinit) struct interval_tree tree = {0};
	ck_assert_ptr_null(interval_tree_find(&tree, 0));
	const struct interval *low = add_interval(&tree, 0, 20);
	const struct interval *high = add_interval(&tree, 30, UINT64_MAX);
	ck_assert_ptr_eq(interval_tree_find(&tree, 19), low);
	ck_assert_ptr_null(interval_tree_find(&tree, 20));
	ck_assert_ptr_eq(interval_tree_find(&tree, UINT64_MAX - 1), high);
	ck_assert_ptr_null(interval_tree_find(&tree, UINT64_MAX));
	ck_assert_ptr_null(interval_tree_take_overlap(&tree, (struct interval){20, 30}));
	ck_assert_ptr_null(interval_tree_take_overlap(&tree, (struct interval){10, 10}));
}
END_TEST

struct coverage {
	uint64_t end;
	uint64_t size;
};

static void note_interval(void *context, void *item)
{
	const struct interval *interval = item;
	struct coverage *visited = context;
	ck_assert_uint_ge(interval->start, visited->end);
	visited->end = interval->end;
	visited->size += interval->end - interval->start;
}

START_TEST(interval_tree_agrees_with_an_array_under_churn)
{
	enum { SPACE = 1000, LONGEST = 30 };
	AUTO(interval_tree_deinit) struct interval_tree tree = {0};
	struct interval *expected[SPACE] = {0}, *old;
	struct random random = {1};
	for (int step = 0; step < 5000; step++) {
		uint64_t start = random_below(&random, SPACE - LONGEST);
		uint64_t end = start + 1 + random_below(&random, LONGEST);
		while ((old = interval_tree_take_overlap(&tree, (struct interval){start, end}))) {
			ck_assert(old->start < end && start < old->end);
			for (uint64_t address = old->start; address < old->end; address++)
				expected[address] = NULL;
			free(old);
		}
		struct interval *item = add_interval(&tree, start, end);
		for (uint64_t address = start; address < end; address++)
			expected[address] = item;
	}

	uint64_t covered = 0;
	for (uint64_t address = 0; address < SPACE; address++) {
		ck_assert_ptr_eq(interval_tree_find(&tree, address), expected[address]);
		covered += expected[address] != NULL;
	}
	struct coverage visited = {0};
	interval_tree_for_each(&tree, note_interval, &visited);
	ck_assert_uint_eq(visited.size, covered);
}
END_TEST

START_TEST(invalid_utf8_is_replaced_byte_by_byte)
{
	ck_assert(utf8_is_valid("é漢😀\xef\xbf\xbd"));
	ck_assert(!utf8_is_valid("\xed\xa0\x80"));
	AUTO_FREE char *repaired = utf8_repaired("a\xc0\xaf😀\xe6\xbc");
	ck_assert_str_eq(repaired, "a\ufffd\ufffd😀\ufffd\ufffd");
	AUTO_FREE char *printable = utf8_printable("\033[2J\n\xc2\x9bé");
	ck_assert_str_eq(printable, "?[2J??é");
}
END_TEST

UNIT_SUITE(base, interned_ids_are_dense_and_keys_never_move, table_values_start_at_zero,
	   map_agrees_with_an_array_under_churn, intervals_exclude_their_ends,
	   interval_tree_agrees_with_an_array_under_churn, invalid_utf8_is_replaced_byte_by_byte)
