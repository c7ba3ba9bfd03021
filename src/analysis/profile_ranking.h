/* Ranks the functions of a profile, or of a part of it, by what they cost. */
#pragma once

#include "analysis/function_table.h"

/* A part of a profile that gets a table of its own. */
struct scope {
	enum state state;	 /* or ANY_STATE */
	thread_id thread;	 /* 0 for any */
	const char *thread_name; /* NULL for any; for where two profiles are compared */
};

/* What the entry costs in the view's metric; 0 if it is outside the scope. */
uint64_t scope_amount(const struct scope *scope, const struct profile *profile,
		      const struct profile_entry *entry);
uint64_t scope_total(const struct scope *scope, const struct profile *profile);

struct rank {
	place_id place;
	frame_id hottest; /* the place's costliest line */
	uint64_t self;
	uint64_t total;
	uint64_t waited;      /* the part of the total for which it is the waiter */
	uint64_t allocations; /* its own */
};

typedef ARRAY(struct rank) rank_list;

struct score {
	struct rank rank;
	uint32_t counted_in; /* the stack that last added to the total */
};

typedef ARRAY(struct score) score_list;

/* All zeros but for the digest is empty. */
struct ranking {
	struct function_table *functions;
	score_list frames; /* by id */
	score_list places; /* by id */
	uint32_t stacks;   /* how many were begun */
};

void ranking_deinit(struct ranking *ranking);

/* Until the next of these, a place adds to its total only once: recursion counts once. */
void ranking_begin_stack(struct ranking *ranking);
void ranking_add(struct ranking *ranking, frame_id frame, struct cost self, uint64_t total);
/* By self, then by total. */
rank_list ranking_list(struct ranking *ranking);

/* Who is waiting: the innermost frame outside the library that made the system call. */
frame_id waiter_in(const struct catalog *catalog, struct stack stack);

/* Every function in the scope. */
rank_list rank_functions(struct function_table *functions, const struct scope *scope);
