/* The call tree, from the roots down, with small branches folded. */
#include "analysis/call_tree.h"
#include "base/cleanup.h"
#include "export/text/parts.h"

enum {
	INDENT = 2,
	FOLD_BELOW_PERCENT = 1,
	LEVELS_WITHOUT_WIDTH = 40,
	FEWEST_LEVELS = 4,
	WIDTH_BESIDE_INDENT = 60,
};

struct printer {
	struct report *report;
	struct text_table table;
	bool measures; /* nothing is printed yet */
	uint64_t total;
	uint32_t levels; /* after this many the indentation starts again */
	bool wraps;	 /* it does, so rows give their depth */
};

static void end_row(struct printer *printer)
{
	if (!printer->measures)
		put_text_table(&printer->report->out, &printer->table);
	text_table_measure(&printer->table);
}

static void add_row(struct printer *printer, uint64_t total, uint64_t self, uint32_t level,
		    const char *name, frame_id frame)
{
	struct text_table *table = &printer->table;
	int indent = (int)(level % printer->levels) * INDENT;
	text_table_cell(table, as_share(total, printer->total).text);
	text_table_cell(table, as_share(self, printer->total).text);
	if (printer->wraps)
		text_table_cellf(table, "%u", level);
	text_table_cellf(table, "%*s%s", indent, "", name);
	if (frame)
		add_location_cell(table, printer->report->profile, frame);
	else
		text_table_cell(table, "");
	end_row(printer);
}

static void add_node(struct printer *printer, const struct call_node *node)
{
	add_row(printer, node->total, node->self, node->depth - 1,
		function_table_place(&printer->report->functions, node->place)->function,
		node->frame);
}

static void add_folded(struct printer *printer, const struct call_node *parent)
{
	if (!parent->folded)
		return;
	char name[64];
	snprintf(name, sizeof name, "(%u folded)", parent->folded);
	add_row(printer, parent->folded_amount, 0, parent->depth, name, 0);
}

static void add_titles(struct printer *printer)
{
	struct text_table *table = &printer->table;
	table->column_count = 0;
	text_table_column(table, "Total", COLUMN_NUMBER);
	text_table_column(table, "Self", COLUMN_NUMBER);
	if (printer->wraps)
		text_table_column(table, "Depth", COLUMN_NUMBER);
	add_name_columns(table, printer->report);
	end_row(printer);
}

/* A loop, not recursion: a profiled stack may be deep enough to overflow sprof's own. */
static void add_nodes(struct printer *printer, const struct call_node *nodes)
{
	add_titles(printer);
	const struct call_node *node = &nodes[0];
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
	AUTO(call_tree_deinit)
	struct call_tree tree = call_tree_of(&report->functions, &section->scope, false);
	size_t limit = report_limit(report, 0);
	call_tree_fold(&tree, limit ? 0 : section->total / 100 * FOLD_BELOW_PERCENT,
		       limit ?: SIZE_MAX);

	int width = report->out.width;
	struct printer printer = {
		.report = report,
		.measures = true,
		.total = section->total,
		.levels = width ? MAX((width - WIDTH_BESIDE_INDENT) / INDENT, FEWEST_LEVELS)
				: LEVELS_WITHOUT_WIDTH,
	};
	printer.wraps = tree.depth >= printer.levels;
	add_nodes(&printer, tree.nodes.items);
	printer.measures = false;
	put_section_title(report, section);
	add_nodes(&printer, tree.nodes.items);
}
