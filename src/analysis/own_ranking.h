/* Ranks the user's own functions and lines, each charged with what it calls in libraries. */
#pragma once

#include "analysis/profile_ranking.h"

struct own_ranking {
	struct place_table functions;
	struct place_table lines;
	rank_list by_function; /* by self */
	rank_list by_line;
	uint64_t whole;	       /* of all stacks */
	uint64_t amount;       /* of those that have an own frame */
	uint64_t in_libraries; /* the part of that whose leaf is not that frame */
};

/* `idle` has a flag for each thread id; those threads are left out. */
void own_ranking_init(struct own_ranking *own, const struct profile *profile,
		      const struct scope *scope, const bool *idle);
void own_ranking_deinit(struct own_ranking *own);
