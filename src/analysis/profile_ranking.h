/* Ranks the functions and threads of a profile, or of a part of it, by what they cost. */
#pragma once

#include "analysis/profile.h"
#include "analysis/ranking.h"

/* A part of a profile that gets a table of its own. */
struct scope {
	phase_set phases;
	thread_id thread;	 /* 0 for any */
	const char *thread_name; /* NULL for any; for where two profiles are compared */
};

#define EVERYTHING ((struct scope){.phases = ANY_PHASE})

/* What the entry costs in the view's metric; 0 if it is outside the scope. */
uint64_t scope_amount(const struct scope *scope, const struct profile *profile,
		      const struct profile_entry *entry);
struct cost scope_cost(const struct scope *scope, const struct profile *profile);
uint64_t scope_total(const struct scope *scope, const struct profile *profile);

/* The measures of a profile's ranks. The first has an empty pair, so only it decides the order. */
enum {
	RANK_AMOUNT = 0,
	RANK_ALLOCATIONS = 2, /* self only */
	RANK_WAITED = 3,      /* self only: waits and kernel work, by main_frame_of */
};

static inline uint64_t rank_self(const struct rank *rank)
{
	return rank->amounts[self_column(RANK_AMOUNT)];
}

static inline uint64_t rank_total(const struct rank *rank)
{
	return rank->amounts[total_column(RANK_AMOUNT)];
}

/* For qsort: the largest total first. */
int by_rank_total(const void *left, const void *right);

/*
 * The frame that says best what a thread was doing: the innermost of the user's own. Without one,
 * it is the innermost outside the kernel and, for a wait, outside the library that made the call.
 */
frame_id main_frame_of(const struct catalog *catalog, const struct activity *activity);

/* By self, then by total. Places are numbered leaf first, so among equals the innermost leads. */
rank_list rank_functions(const struct profile *profile, const struct scope *scope,
			 struct place_table *places);

/* Of the self and the total of a place. */
struct variances {
	double self;
	double total;
};

/* A new array by place id, for `places` as rank_functions has left it. */
struct variances *find_variances(const struct profile *profile, const struct scope *scope,
				 struct place_table *places);

/* Where a neighbour is in a stack, which is leaf first. */
enum neighbour { CALLEES = -1, CALLERS = 1 };

/* The totals of the neighbours of a place in `functions`, as places of `places`. */
rank_list rank_neighbours(const struct profile *profile, const struct scope *scope,
			  struct place_table *places, struct place_table *functions,
			  place_id function, enum neighbour side);

struct thread_cost {
	thread_id thread; /* for a process, the first of its threads */
	uint64_t amounts[PHASE_COUNT];
};

typedef ARRAY(struct thread_cost) thread_cost_list;

/* Those that have any cost, costliest first. */
thread_cost_list rank_threads(const struct profile *profile);
thread_cost_list rank_processes(const struct profile *profile);
