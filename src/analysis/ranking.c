#include "analysis/ranking.h"

#include "base/macros.h"

#include <stdlib.h>

bool rank_has_cost(const struct rank *rank)
{
	for (int column = 0; column < RANK_COLUMNS; column++)
		if (rank->amounts[column])
			return true;
	return false;
}

int rank_compare(const struct rank *a, const struct rank *b, int column)
{
	/* Bit 0 of a column tells self from total, and bit 1 the two measures of a pair. */
	static const int flips[] = {0, 2, 1, 3};
	int order = 0;
	for (size_t i = 0; !order && i < COUNT_OF(flips); i++)
		order = COMPARE(b->amounts[column ^ flips[i]], a->amounts[column ^ flips[i]]);
	return order;
}

void ranking_deinit(struct ranking *ranking)
{
	array_deinit(&ranking->by_frame);
	array_deinit(&ranking->by_place);
}

static struct ranking_entry *entry_at(ranking_entry_list *entries, uint32_t id)
{
	if (id >= entries->count)
		array_extend(entries, (size_t)id + 1);
	return &entries->items[id];
}

static struct ranking_entry *place_entry(struct ranking *ranking, frame_id frame)
{
	return entry_at(&ranking->by_place, place_table_add_frame(ranking->places, frame));
}

struct rank *ranking_rank_of(struct ranking *ranking, frame_id frame)
{
	return &place_entry(ranking, frame)->rank;
}

void ranking_begin_stack(struct ranking *ranking)
{
	ranking->stacks++;
}

static void add_to_entry(struct ranking_entry *entry, uint32_t stack, unsigned measure,
			 uint64_t self, uint64_t total)
{
	rank_add(&entry->rank, measure, self, entry->counted_in == stack ? 0 : total);
	entry->counted_in = stack;
}

static void add_call(struct ranking *ranking, frame_id frame, uint32_t height, unsigned measure,
		     uint64_t self, uint64_t total)
{
	struct ranking_entry *place = place_entry(ranking, frame);
	bool innermost = place->counted_in != ranking->stacks;
	if (innermost)
		place->rank.height = MAX(place->rank.height, height);
	add_to_entry(place, ranking->stacks, measure, self, total);
	if (innermost || !ranking->innermost_lines)
		add_to_entry(entry_at(&ranking->by_frame, frame), ranking->stacks, measure, self,
			     total);
}

void ranking_add_frame(struct ranking *ranking, frame_id frame, unsigned measure, uint64_t self,
		       uint64_t total)
{
	add_call(ranking, frame, 0, measure, self, total);
}

void ranking_add_stack(struct ranking *ranking, struct stack stack, unsigned measure,
		       uint64_t amount)
{
	ranking_begin_stack(ranking);
	for (uint32_t i = 0; i < stack.depth; i++)
		add_call(ranking, stack.frames[i], i, measure, i == 0 ? amount : 0, amount);
}

/* Among lines of equal cost, the frame with the lowest id wins. */
static void pick_lines(struct ranking *ranking, int column)
{
	const struct ranking_entry *lines = ranking->by_frame.items;
	for (frame_id frame = 1; frame < ranking->by_frame.count; frame++) {
		if (!rank_has_cost(&lines[frame].rank))
			continue;
		struct rank *place = ranking_rank_of(ranking, frame);
		if (!place->frame ||
		    rank_compare(&lines[frame].rank, &lines[place->frame].rank, column) < 0)
			place->frame = frame;
	}
}

static int by_cost(const void *left, const void *right, void *column)
{
	const struct rank *a = left, *b = right;
	return rank_compare(a, b, *(const int *)column) ?: COMPARE(a->place, b->place);
}

rank_list ranking_list(struct ranking *ranking, int sort_column)
{
	pick_lines(ranking, sort_column);
	rank_list ranks = {0};
	for (place_id place = 1; place < ranking->by_place.count; place++) {
		struct rank rank = ranking->by_place.items[place].rank;
		rank.place = place;
		if (rank_has_cost(&rank))
			array_push(&ranks, rank);
	}
	if (ranks.count > 1)
		qsort_r(ranks.items, ranks.count, sizeof *ranks.items, by_cost, &sort_column);
	return ranks;
}
