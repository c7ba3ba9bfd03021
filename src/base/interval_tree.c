#include "base/interval_tree.h"

#include "base/alloc.h"

#include <search.h>

struct interval_visitor {
	void (*visit)(void *context, void *item);
	void *context;
};

/* Intervals that overlap compare equal, so a search finds one that overlaps the key. */
static int compare_intervals(const void *left, const void *right)
{
	const struct interval *a = left, *b = right;
	return (a->start >= b->end) - (a->end <= b->start);
}

static void *find_overlap(const struct interval_tree *tree, struct interval range)
{
	void **node =
		range.start < range.end ? tfind(&range, &tree->root, compare_intervals) : NULL;
	return node ? *node : NULL;
}

void interval_tree_deinit(struct interval_tree *tree)
{
	tdestroy(tree->root, free);
	tree->root = NULL;
}

void interval_tree_insert(struct interval_tree *tree, void *item)
{
	if (!tsearch(item, &tree->root, compare_intervals))
		out_of_memory();
}

void *interval_tree_find(const struct interval_tree *tree, uint64_t address)
{
	return find_overlap(tree, (struct interval){address, address + 1});
}

void *interval_tree_take_overlap(struct interval_tree *tree, struct interval range)
{
	void *item = find_overlap(tree, range);
	if (item)
		tdelete(item, &tree->root, compare_intervals);
	return item;
}

/* twalk passes no context on, and twalk_r came only with glibc 2.30. */
static __thread struct interval_visitor visitor;

/* twalk calls the visit between a node's two subtrees "postorder". */
static void visit_node(const void *node, VISIT order, int depth)
{
	(void)depth;
	if (order == postorder || order == leaf)
		visitor.visit(visitor.context, *(void *const *)node);
}

void interval_tree_for_each(const struct interval_tree *tree,
			    void (*visit)(void *context, void *item), void *context)
{
	struct interval_visitor outer = visitor;
	visitor = (struct interval_visitor){visit, context};
	twalk(tree->root, visit_node);
	visitor = outer;
}
