/* The call tree of a part of a profile, with its small branches folded. */
#pragma once

#include "analysis/function_table.h"
#include "analysis/profile_ranking.h"

/* The root has id 0 and no place. */
struct call_node {
	uint32_t id;
	uint32_t parent;
	uint32_t depth;
	place_id place;	  /* 0 for the root, and for a thread */
	thread_id thread; /* that it stands for, or 0 */
	frame_id frame;	  /* of its costliest stack; 0 for the place that marks a truncation */
	uint64_t frame_amount;
	uint64_t self;
	uint64_t total;
	uint64_t off_cpu;     /* the part of the total that was queued or waiting */
	uint32_t first_child; /* of those shown, costliest first */
	uint32_t next_sibling;
	uint32_t folded; /* how many children are not shown, and what they cost */
	uint64_t folded_amount;
};

struct call_tree {
	ARRAY(struct call_node) nodes; /* by id; a parent comes before its children */
	uint32_t depth;		       /* of the deepest that is shown */
};

/* With `by_thread`, the root's children are threads. */
struct call_tree call_tree_of(struct function_table *functions, const struct scope *scope,
			      bool by_thread);
void call_tree_deinit(struct call_tree *tree);

/* Shows the costliest nodes: at most `limit`, and none whose total is under `least`. */
void call_tree_fold(struct call_tree *tree, uint64_t least, size_t limit);
