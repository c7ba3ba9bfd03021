#include "unit.h"

#include "analysis/ranking.h"
#include "base/alloc.h"
#include "base/cleanup.h"

#include <string.h>

struct weighted_stack {
	stack_id stack;
	unsigned measure;
	uint64_t amount;
};

struct ranking_fixture {
	struct catalog catalog;
	ARRAY(struct weighted_stack) stacks;
	bool lines;
	bool innermost_lines;
	int sort_column;
};

static void fixture_deinit(struct ranking_fixture *fixture)
{
	catalog_deinit(&fixture->catalog);
	array_deinit(&fixture->stacks);
}

/* A frame is `[+]function[@path][:line]`, where + marks one that is inlined. */
static frame_id parse_frame(struct catalog *catalog, char *text)
{
	struct frame frame = {.inlined = *text == '+'};
	char *name = strsep(&text, ":") + frame.inlined;
	frame.line = text ? (int32_t)strtol(text, NULL, 10) : 0;
	frame.function = catalog_add_string(catalog, strsep(&name, "@"));
	frame.path = catalog_add_string(catalog, name);
	return catalog_add_frame(catalog, &frame);
}

/* Frames are separated by spaces, leaf first. */
static void add(struct ranking_fixture *fixture, const char *text, unsigned measure,
		uint64_t amount)
{
	AUTO_ARRAY ARRAY(frame_id) frames = {0};
	AUTO_FREE char *copy = xstrdup(text);
	for (char *rest = copy; rest;) {
		frame_id frame = parse_frame(&fixture->catalog, strsep(&rest, " "));
		array_push(&frames, frame);
	}
	stack_id stack = catalog_add_stack(&fixture->catalog,
					   (struct stack){frames.items, frames.count, false});
	array_push(&fixture->stacks, (struct weighted_stack){stack, measure, amount});
}

/* Each rank is `function:line self/total`, in the measure that is sorted by. */
static void assert_ranks(const struct ranking_fixture *fixture, const char *expected)
{
	const struct catalog *catalog = &fixture->catalog;
	AUTO(place_table_deinit) struct place_table places;
	place_table_init(&places, catalog, fixture->lines);
	AUTO(ranking_deinit)
	struct ranking ranking = {&places, .innermost_lines = fixture->innermost_lines};
	array_for_each (each, &fixture->stacks)
		ranking_add_stack(&ranking, catalog_stack(catalog, each->stack), each->measure,
				  each->amount);

	AUTO_ARRAY rank_list ranks = ranking_list(&ranking, fixture->sort_column);
	unsigned measure = column_measure(fixture->sort_column);
	AUTO_FREE char *text = xstrdup("");
	array_for_each (rank, &ranks) {
		AUTO_FREE char *start = text;
		text = xasprintf("%s%s%s:%d %d/%d", start, *start ? ", " : "",
				 place_table_get(&places, rank->place)->function,
				 catalog_frame(catalog, rank->frame)->line,
				 (int)rank->amounts[self_column(measure)],
				 (int)rank->amounts[total_column(measure)]);
	}
	ck_assert_str_eq(text, expected);
}

START_TEST(recursion_counts_once_a_stack)
{
	AUTO(fixture_deinit) struct ranking_fixture fixture = {0};
	add(&fixture, "even:1 odd:5 even:2 odd:5 even:2 main:9", 0, 6);
	add(&fixture, "odd:4 even:2 main:9", 0, 1);
	assert_ranks(&fixture, "even:1 6/7, odd:4 1/7, main:9 0/7");
	fixture.lines = true;
	assert_ranks(&fixture, "even:1 6/6, odd:4 1/1, even:2 0/7, main:9 0/7, odd:5 0/6");
}
END_TEST

START_TEST(outer_calls_compete_for_the_line_unless_left_out)
{
	AUTO(fixture_deinit) struct ranking_fixture fixture = {0};
	add(&fixture, "leaf:1 walk:10 walk:20", 0, 2);
	add(&fixture, "leaf:1 walk:11 walk:20", 0, 3);
	assert_ranks(&fixture, "leaf:1 5/5, walk:20 0/5");
	fixture.innermost_lines = true;
	assert_ranks(&fixture, "leaf:1 5/5, walk:11 0/5");
}
END_TEST

START_TEST(ties_go_to_the_total_and_then_to_the_innermost)
{
	AUTO(fixture_deinit) struct ranking_fixture fixture = {0};
	add(&fixture, "a z y", 0, 4);
	add(&fixture, "b z y", 0, 4);
	add(&fixture, "c b z y", 0, 1);
	assert_ranks(&fixture, "b:0 4/5, a:0 4/4, c:0 1/1, z:0 0/9, y:0 0/9");
	fixture.sort_column = total_column(0);
	assert_ranks(&fixture, "z:0 0/9, y:0 0/9, b:0 4/5, a:0 4/4, c:0 1/1");
}
END_TEST

START_TEST(only_the_paired_measure_breaks_a_tie)
{
	AUTO(fixture_deinit) struct ranking_fixture fixture = {0};
	add(&fixture, "a", 0, 2);
	add(&fixture, "b", 0, 2);
	add(&fixture, "b", 2, 9);
	assert_ranks(&fixture, "a:0 2/2, b:0 2/2");
	add(&fixture, "b", 1, 1);
	assert_ranks(&fixture, "b:0 2/2, a:0 2/2");
	fixture.sort_column = self_column(2);
	assert_ranks(&fixture, "b:0 9/9, a:0 0/0");
}
END_TEST

START_TEST(an_inlined_call_is_a_call)
{
	AUTO(fixture_deinit) struct ranking_fixture fixture = {0};
	add(&fixture, "+hash:3 +find:7 main:20", 0, 5);
	add(&fixture, "hash:4 main:21", 0, 2);
	add(&fixture, "+hash:3 hash:4 main:21", 0, 1);
	assert_ranks(&fixture, "hash:3 8/8, main:20 0/8, find:7 0/5");
}
END_TEST

START_TEST(namesakes_in_other_files_stay_apart)
{
	AUTO(fixture_deinit) struct ranking_fixture fixture = {0};
	add(&fixture, "init@a.c:1 init@b.c:2", 0, 3);
	assert_ranks(&fixture, "init:1 3/3, init:2 0/3");
}
END_TEST

UNIT_SUITE(ranking, recursion_counts_once_a_stack, outer_calls_compete_for_the_line_unless_left_out,
	   ties_go_to_the_total_and_then_to_the_innermost, only_the_paired_measure_breaks_a_tie,
	   an_inlined_call_is_a_call, namesakes_in_other_files_stay_apart)
