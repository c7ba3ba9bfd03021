#include "analysis/loop_blocks.h"

#include "analysis/profile_ranking.h"
#include "base/cleanup.h"

void block_totals_add(struct block_totals *sum, struct block_totals more)
{
	if (more.longest_usec > sum->longest_usec || !sum->count) {
		sum->longest_usec = more.longest_usec;
		sum->longest_ts_usec = more.longest_ts_usec;
	}
	sum->count += more.count;
	sum->usec += more.usec;
}

static struct block_totals totals_at(const struct profile *profile, uint32_t row)
{
	return *(struct block_totals *)table_value(&profile->loop_blocks, row);
}

struct block_totals total_loop_blocks(const struct profile *profile)
{
	struct block_totals sum = {0};
	for (uint32_t row = 1; row <= table_count(&profile->loop_blocks); row++)
		block_totals_add(&sum, totals_at(profile, row));
	return sum;
}

static int by_time_blocked(const void *left, const void *right)
{
	const struct blocking_place *a = left, *b = right;
	return COMPARE(b->totals.usec, a->totals.usec) ?: COMPARE(a->frame, b->frame);
}

blocking_place_list rank_blocking_places(const struct profile *profile)
{
	AUTO(place_table_deinit) struct place_table lines;
	place_table_init(&lines, &profile->catalog, true);
	blocking_place_list places = {0};
	for (uint32_t row = 1; row <= table_count(&profile->loop_blocks); row++) {
		const struct activity *activity = table_key(&profile->loop_blocks, row);
		frame_id frame = main_frame_of(&profile->catalog, activity);
		place_id id = place_table_add_frame(&lines, frame);
		array_extend(&places, id);
		struct blocking_place *place = &places.items[id - 1];
		struct block_totals totals = totals_at(profile, row);
		if (!place->frame || totals.longest_usec > place->totals.longest_usec) {
			place->longest = *activity;
			place->frame = frame;
		}
		block_totals_add(&place->totals, totals);
	}
	array_sort(&places, by_time_blocked);
	return places;
}
