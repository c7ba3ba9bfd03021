#include "record/account/deadlocks.h"
#include "record/source/task_choice.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>

/* "12 21" is two edges between threads of one digit. Returns the waiters that are deadlocked. */
static const char *deadlocked_in(const char *text)
{
	static char found[16];
	AUTO_ARRAY wait_edge_list edges = {0};
	for (; *text; text += text[2] ? 3 : 2)
		array_push(&edges, (struct wait_edge){.waiter = text[0], .holder = text[1]});
	mark_deadlocks(&edges);
	char *end = found;
	array_for_each (edge, &edges)
		if (edge->is_deadlocked)
			*end++ = (char)edge->waiter;
	*end = '\0';
	return found;
}

START_TEST(only_the_members_of_a_cycle_are_deadlocked)
{
	ck_assert_str_eq(deadlocked_in("12 23 34"), "");
	ck_assert_str_eq(deadlocked_in("11"), "1");
	ck_assert_str_eq(deadlocked_in("54 41 12 23 31"), "123");
	ck_assert_str_eq(deadlocked_in("12 21 34 43 56"), "1234");
}
END_TEST

START_TEST(a_process_that_has_a_free_thread_may_yet_release_its_lock)
{
	ck_assert_str_eq(deadlocked_in("12 13 21"), "");
	ck_assert_str_eq(deadlocked_in("12 13 21 32"), "1123");
}
END_TEST

enum { TASKS = 10000, LIVELY = 777, SLOTS = 3, PAGE = 4096 };

/* Each task is one byte, its sign. */
static uint8_t signs[3 * PAGE];

static size_t read_signs(const struct memory *memory, const struct memory_range *ranges,
			 size_t count)
{
	(void)memory;
	for (size_t i = 0; i < count; i++)
		memcpy(ranges[i].buffer, signs + ranges[i].address, ranges[i].size);
	return count * PAGE;
}

static struct task_listing listing_of(uint64_t count)
{
	struct task_listing listing = {.version = count, .sign_size = 1};
	for (uint64_t address = 1; address <= count; address++)
		array_push(&listing.tasks, address);
	return listing;
}

/* Every even task is absent, and one changes all the time. Returns the samples of that one. */
static uint64_t sample_once(struct task_choice *choice, const struct task_listing *listing,
			    uint64_t *samples)
{
	static uint64_t passes;
	AUTO_ARRAY chosen_task_list chosen = {0};
	uint64_t total = 0, lively = 0;
	task_choice_choose(choice, listing, &(struct memory){read_signs}, SLOTS, &chosen);
	ck_assert_uint_le(chosen.count, 216);
	array_for_each (task, &chosen) {
		total += task->samples;
		samples[task->address] += task->samples;
		lively += task->address == LIVELY ? task->samples : 0;
		task_choice_note(choice, task->address,
				 task->address == LIVELY ? ++passes : task->address % 2);
	}
	ck_assert_uint_eq(total, listing->tasks.count * SLOTS);
	return lively;
}

START_TEST(a_subset_stands_for_all_tasks_and_has_each_that_changes)
{
	enum { WARM_UP = 2000, PASSES = 3000, PART = 100 };
	static uint64_t earlier[TASKS + 1], samples[TASKS + 1];
	struct task_listing listing = listing_of(TASKS);
	struct task_choice choice = {0};
	for (int pass = 0; pass < WARM_UP; pass++)
		sample_once(&choice, &listing, earlier);
	for (int pass = 0; pass < PASSES; pass++)
		ck_assert_uint_eq(sample_once(&choice, &listing, samples), SLOTS);
	for (int first = 1; first <= TASKS; first += PART) {
		long total = 0, expected = (long)PART * PASSES * SLOTS;
		for (int address = first; address < first + PART; address++)
			total += (long)samples[address];
		ck_assert_int_le(labs(total - expected), expected / 10);
	}

	array_deinit(&listing.tasks);
	listing = listing_of(5);
	sample_once(&choice, &listing, samples);
	array_deinit(&listing.tasks);
	task_choice_deinit(&choice);
}
END_TEST

START_TEST(each_task_has_its_turn_and_one_that_wakes_is_read_at_once)
{
	enum { PASSES = TASKS / 90, WAKING = 4321 };
	static uint64_t samples[TASKS + 1];
	struct task_listing listing = listing_of(TASKS);
	struct task_choice choice = {0};
	for (int pass = 0; pass < PASSES; pass++)
		sample_once(&choice, &listing, samples);
	for (int address = 1; address <= TASKS; address++)
		ck_assert_uint_gt(samples[address], 0);

	samples[WAKING] = 0;
	signs[WAKING]++;
	sample_once(&choice, &listing, samples);
	ck_assert_uint_eq(samples[WAKING], SLOTS);
	array_deinit(&listing.tasks);
	task_choice_deinit(&choice);
}
END_TEST

UNIT_SUITE(waits, only_the_members_of_a_cycle_are_deadlocked,
	   a_process_that_has_a_free_thread_may_yet_release_its_lock,
	   a_subset_stands_for_all_tasks_and_has_each_that_changes,
	   each_task_has_its_turn_and_one_that_wakes_is_read_at_once)
