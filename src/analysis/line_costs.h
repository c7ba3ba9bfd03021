/* What each line of one function cost. */
#pragma once

#include "analysis/profile_ranking.h"

/* The leaves of stacks under an interpreted function. Only mixed stacks have the last two. */
enum leaf_kind {
	LEAF_INTERPRETED,
	LEAF_BUILT_IN, /* the interpreter's own native code: operators, built-in functions */
	LEAF_NATIVE,   /* in or under any other native code */
	LEAF_KINDS,
};

struct line_cost {
	int32_t line; /* 0 where it is unknown */
	uint64_t self;
	uint64_t total;
	uint64_t by_leaf[LEAF_KINDS]; /* the parts of the total */
};

typedef ARRAY(struct line_cost) line_cost_list;

void sort_by_line(line_cost_list *costs);

enum leaf_kind leaf_kind_of(const struct catalog *catalog, struct stack stack);
/* Whether any stack has native frames under an interpreted one. */
bool has_mixed_stacks(const struct catalog *catalog);

/* In order of line. `function` is one of `functions`, which does not tell lines apart. */
line_cost_list list_line_costs(const struct profile *profile, const struct scope *scope,
			       struct place_table *functions, place_id function);
