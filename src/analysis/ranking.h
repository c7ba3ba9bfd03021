/*
 * Self and total cost by place, for the reports and for top. A stack's amount is the self cost of
 * its leaf, and counts once towards the total of each place in it, however often that recurs.
 */
#pragma once

#include "analysis/place.h"

/*
 * The caller decides what its measures are. 0 and 1 are a pair, as are 2 and 3, and so on: each
 * breaks the other's ties. A measure has two columns, self and total.
 */
enum {
	RANK_MEASURES = 6,
	COLUMNS_PER_MEASURE = 2,
	RANK_COLUMNS = RANK_MEASURES * COLUMNS_PER_MEASURE
};

static inline int self_column(unsigned measure)
{
	return (int)measure * COLUMNS_PER_MEASURE;
}

static inline int total_column(unsigned measure)
{
	return self_column(measure) + 1;
}

static inline unsigned column_measure(int column)
{
	return (unsigned)column / COLUMNS_PER_MEASURE;
}

struct rank {
	uint64_t amounts[RANK_COLUMNS];
	place_id place;
	frame_id frame;	     /* the place's costliest line */
	bool total_is_bound; /* only an upper one, for want of stacks */
	uint32_t height;     /* the farthest that its innermost call is from a leaf */
};

typedef ARRAY(struct rank) rank_list;

static inline void rank_add(struct rank *rank, unsigned measure, uint64_t self, uint64_t total)
{
	rank->amounts[self_column(measure)] += self;
	rank->amounts[total_column(measure)] += total;
}

bool rank_has_cost(const struct rank *rank);
/*
 * Negative if `a` costs more in the column. Ties go to the same column of the paired measure, and
 * then to the other column of both.
 */
int rank_compare(const struct rank *a, const struct rank *b, int column);

struct ranking_entry {
	struct rank rank;
	uint32_t counted_in; /* the stack that last added to a total */
};

typedef ARRAY(struct ranking_entry) ranking_entry_list;

/* Set the first two members; the rest starts as zeros. */
struct ranking {
	struct place_table *places;
	/* Of a place's recursive calls, only the innermost competes for its costliest line. */
	bool innermost_lines;

	ranking_entry_list by_frame;
	ranking_entry_list by_place;
	uint32_t stacks; /* how many were begun */
};

void ranking_deinit(struct ranking *ranking);

void ranking_add_stack(struct ranking *ranking, struct stack stack, unsigned measure,
		       uint64_t amount);

/* For parts of stacks. Until the next stack is begun, a place's total grows only once. */
void ranking_begin_stack(struct ranking *ranking);
void ranking_add_frame(struct ranking *ranking, frame_id frame, unsigned measure, uint64_t self,
		       uint64_t total);

/* The rank of the frame's place. The pointer holds until the ranking is next used. */
struct rank *ranking_rank_of(struct ranking *ranking, frame_id frame);

/* The places that have any cost, by rank_compare and then by id. The column also picks lines. */
rank_list ranking_list(struct ranking *ranking, int sort_column);
