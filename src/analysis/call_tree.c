#include "analysis/call_tree.h"

#include "base/cleanup.h"

static struct call_node *child_of(struct call_tree *tree, struct interner *keys,
				  const struct call_node *parent, place_id place, thread_id thread)
{
	uint32_t key[] = {parent->id, place, thread};
	uint32_t id = interner_add(keys, key, sizeof key);
	if (id == tree->nodes.count)
		array_push(&tree->nodes, (struct call_node){id, parent->id, parent->depth + 1,
							    place, .thread = thread});
	return &tree->nodes.items[id];
}

static void charge(struct call_node *node, const struct activity *activity, uint64_t amount)
{
	node->total += amount;
	node->off_cpu += phase_of(activity) == PHASE_CPU ? 0 : amount;
}

struct call_tree call_tree_of(struct function_table *functions, const struct scope *scope,
			      bool by_thread)
{
	const struct profile *profile = functions->profile;
	AUTO(interner_deinit) struct interner keys = {0};
	struct call_tree tree = {0};
	array_push(&tree.nodes, (struct call_node){0});
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct activity *activity = &profile_entry(profile, row)->activity;
		uint64_t amount = scope_amount(scope, profile, profile_entry(profile, row));
		if (!amount)
			continue;
		struct stack stack = catalog_stack(&profile->catalog, activity->stack);
		struct call_chain chain = function_table_chain(
			functions, function_table_chain_of(functions, activity->stack));
		struct call_node *node = &tree.nodes.items[0];
		charge(node, activity, amount);
		if (by_thread)
			charge(node = child_of(&tree, &keys, node, 0, activity->thread), activity,
			       amount);
		for (uint32_t i = chain.depth; i-- > 0;) {
			charge(node = child_of(&tree, &keys, node, chain.places[i], 0), activity,
			       amount);
			if (amount > node->frame_amount && i < stack.depth) {
				node->frame = stack.frames[i];
				node->frame_amount = amount;
			}
		}
		node->self += amount;
	}
	return tree;
}

void call_tree_deinit(struct call_tree *tree)
{
	array_deinit(&tree->nodes);
}

/* A parent comes before its children, as it costs no less and was made earlier. */
static int by_total(const void *left, const void *right)
{
	const struct call_node *a = *(struct call_node *const *)left;
	const struct call_node *b = *(struct call_node *const *)right;
	return COMPARE(b->total, a->total) ?: COMPARE(a->id, b->id);
}

void call_tree_fold(struct call_tree *tree, uint64_t least, size_t limit)
{
	AUTO_ARRAY ARRAY(struct call_node *) order = {0};
	for (size_t id = 1; id < tree->nodes.count; id++)
		array_push(&order, &tree->nodes.items[id]);
	array_sort(&order, by_total);
	for (size_t i = order.count; i-- > 0;) {
		struct call_node *node = order.items[i], *parent = &tree->nodes.items[node->parent];
		if (i < limit && node->total >= least) {
			node->next_sibling = parent->first_child;
			parent->first_child = node->id;
			tree->depth = MAX(tree->depth, node->depth);
		} else {
			parent->folded++;
			parent->folded_amount += node->total;
		}
	}
}
