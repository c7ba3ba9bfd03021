/* When event loops were blocked, and by what. */
#pragma once

#include "analysis/place.h"
#include "analysis/profile.h"

void block_totals_add(struct block_totals *sum, struct block_totals more);

/* The blocks at one line, the user's own if the stack has one. */
struct blocking_place {
	struct block_totals totals;
	struct activity longest; /* what the thread did in the longest */
	frame_id frame;
};

typedef ARRAY(struct blocking_place) blocking_place_list;

struct block_totals total_loop_blocks(const struct profile *profile);
/* The one that blocked for longest in all comes first. */
blocking_place_list rank_blocking_places(const struct profile *profile);
