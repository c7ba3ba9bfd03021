/* The call tree, from the roots down, with small branches folded. */
#include "base/cleanup.h"
#include "export/text/parts.h"

enum {
	INDENT = 2,
	FOLD_BELOW_PERCENT = 1,
	LEVELS_WITHOUT_WIDTH = 40,
	FEWEST_LEVELS = 4,
	WIDTH_BESIDE_INDENT = 60,
};

/* Nodes are rows of a table, keyed by their parent and their place. The root is no row, but 0. */
struct node {
	uint32_t id;
	uint32_t parent;
	uint32_t depth;
	place_id place;
	frame_id frame; /* of its costliest stack; 0 for the place that marks a truncation */
	uint64_t frame_amount;
	uint64_t self;
	uint64_t total;
	uint32_t first_child; /* of those shown, costliest first */
	uint32_t next_sibling;
	uint32_t folded; /* how many children are not shown, and what they cost */
	uint64_t folded_amount;
};

struct tree {
	struct interner keys;
	ARRAY(struct node) nodes; /* by id */
	uint32_t depth;		  /* of the deepest that is shown */
};

static void tree_deinit(struct tree *tree)
{
	interner_deinit(&tree->keys);
	array_deinit(&tree->nodes);
}

static void add_stack(struct tree *tree, struct function_table *functions, stack_id id,
		      uint64_t amount)
{
	struct stack stack = catalog_stack(&functions->profile->catalog, id);
	struct call_chain chain =
		function_table_chain(functions, function_table_chain_of(functions, id));
	uint32_t parent = 0;
	for (uint32_t i = chain.depth; i-- > 0;) {
		uint32_t key[] = {parent, chain.places[i]};
		uint32_t child = interner_add(&tree->keys, key, sizeof key);
		if (child == tree->nodes.count)
			array_push(&tree->nodes, (struct node){child, parent, chain.depth - i,
							       .place = chain.places[i]});
		struct node *node = &tree->nodes.items[child];
		node->total += amount;
		if (amount > node->frame_amount && i < stack.depth) {
			node->frame = stack.frames[i];
			node->frame_amount = amount;
		}
		parent = child;
	}
	tree->nodes.items[parent].self += amount;
}

/* A parent comes before its children, as it costs no less and was made earlier. */
static int by_total(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
	return COMPARE(b->total, a->total) ?: COMPARE(a->id, b->id);
}

/* Shows the `limit` costliest nodes or, with no limit, all but the small ones. */
static void fold(struct tree *tree, uint64_t total, size_t limit)
{
	AUTO_ARRAY ARRAY(struct node *) order = {0};
	for (size_t id = 1; id < tree->nodes.count; id++)
		array_push(&order, &tree->nodes.items[id]);
	array_sort(&order, by_total);
	for (size_t i = order.count; i-- > 0;) {
		struct node *node = order.items[i], *parent = &tree->nodes.items[node->parent];
		if (limit ? i < limit : node->total >= total / 100 * FOLD_BELOW_PERCENT) {
			node->next_sibling = parent->first_child;
			parent->first_child = node->id;
			tree->depth = MAX(tree->depth, node->depth);
		} else {
			parent->folded++;
			parent->folded_amount += node->total;
		}
	}
}

struct printer {
	struct report *report;
	struct text_table table;
	uint64_t total;
	uint32_t levels; /* after this many the indentation starts again */
	bool wraps;	 /* it does, so rows give their depth */
};

static void add_row(struct printer *printer, uint64_t total, uint64_t self, uint32_t level,
		    const char *name)
{
	struct text_table *table = &printer->table;
	int indent = (int)(level % printer->levels) * INDENT;
	text_table_cell(table, as_share(total, printer->total).text);
	text_table_cell(table, as_share(self, printer->total).text);
	if (printer->wraps)
		text_table_cellf(table, "%u", level);
	text_table_cellf(table, "%*s%s", indent, "", name);
}

static void add_node(struct printer *printer, const struct node *node)
{
	add_row(printer, node->total, node->self, node->depth - 1,
		function_table_place(&printer->report->functions, node->place)->function);
	if (node->frame)
		add_location_cell(&printer->table, printer->report->profile, node->frame);
	else
		text_table_cell(&printer->table, "");
}

static void add_folded(struct printer *printer, const struct node *parent)
{
	if (!parent->folded)
		return;
	char name[64];
	snprintf(name, sizeof name, "(%u folded)", parent->folded);
	add_row(printer, parent->folded_amount, 0, parent->depth, name);
	text_table_cell(&printer->table, "");
}

/* A loop, not recursion: a profiled stack may be deep enough to overflow sprof's own. */
static void add_nodes(struct printer *printer, const struct node *nodes)
{
	const struct node *node = &nodes[0];
	for (;;) {
		uint32_t next = node->first_child;
		while (!next) {
			add_folded(printer, node);
			if (!node->id)
				return;
			next = node->next_sibling;
			node = &nodes[node->parent];
		}
		node = &nodes[next];
		add_node(printer, node);
	}
}

void put_tree(struct report *report, const struct section *section)
{
	const struct profile *profile = report->profile;
	AUTO(tree_deinit) struct tree tree = {0};
	array_push(&tree.nodes, (struct node){0});
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		uint64_t amount = scope_amount(&section->scope, profile, entry);
		if (amount)
			add_stack(&tree, &report->functions, entry->activity.stack, amount);
	}
	fold(&tree, section->total, report_limit(report, 0));

	int width = report->out.width;
	struct printer printer = {
		.report = report,
		.total = section->total,
		.levels = width ? MAX((width - WIDTH_BESIDE_INDENT) / INDENT, FEWEST_LEVELS)
				: LEVELS_WITHOUT_WIDTH,
	};
	text_table_column(&printer.table, "Total", COLUMN_NUMBER);
	text_table_column(&printer.table, "Self", COLUMN_NUMBER);
	printer.wraps = tree.depth >= printer.levels;
	if (printer.wraps)
		text_table_column(&printer.table, "Depth", COLUMN_NUMBER);
	text_table_column(&printer.table, "Function", COLUMN_FUNCTION);
	text_table_column(&printer.table, "Location", COLUMN_LOCATION);
	add_nodes(&printer, tree.nodes.items);
	put_section_title(report, section);
	put_text_table(&report->out, &printer.table);
	text_table_deinit(&printer.table);
}
