/*
 * An ordered set of address ranges that never overlap. An item is a struct from malloc whose
 * first member is a `struct interval`. All zeros is an empty tree.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct interval {
	uint64_t start;
	uint64_t end; /* exclusive */
};

struct interval_tree {
	void *root;
};

/* Frees the items, and leaves the tree empty. */
void interval_tree_deinit(struct interval_tree *tree);

static inline bool interval_tree_is_empty(const struct interval_tree *tree)
{
	return !tree->root;
}

/* Takes the item over. Its interval must not be empty, nor overlap one in the tree. */
void interval_tree_insert(struct interval_tree *tree, void *item);
/* The item that contains the address, or NULL. */
void *interval_tree_find(const struct interval_tree *tree, uint64_t address);
/* Removes any one item that overlaps the range and gives it to the caller; NULL if none does. */
void *interval_tree_take_overlap(struct interval_tree *tree, struct interval range);

/* Visits the items in address order. The tree must not change meanwhile. */
void interval_tree_for_each(const struct interval_tree *tree,
			    void (*visit)(void *context, void *item), void *context);
