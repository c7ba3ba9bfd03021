/* A function's source text, with the cost of each line. */
#include "analysis/listing.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/text/parts.h"

/* One function's lines, and the columns that they have. */
struct source_table {
	struct text_table text;
	const struct profile *profile;
	uint64_t whole; /* the function's total */
	line_cost_list costs;
	line_cost_list waits; /* empty if there is no such column */
	size_t next_cost, next_wait;
	bool shows_native;
};

static void source_table_deinit(struct source_table *table)
{
	text_table_deinit(&table->text);
	array_deinit(&table->costs);
	array_deinit(&table->waits);
}

static void add_columns(struct source_table *table)
{
	text_table_column(&table->text, "Share", COLUMN_NUMBER);
	text_table_column(&table->text, "Total", COLUMN_NUMBER);
	text_table_column(&table->text, "Self", COLUMN_NUMBER);
	if (table->waits.count)
		text_table_column(&table->text, "Waiting", COLUMN_NUMBER);
	if (table->shows_native) {
		text_table_column(&table->text, "Native", COLUMN_NUMBER);
		text_table_column(&table->text, "Built-in", COLUMN_NUMBER);
	}
	text_table_column(&table->text, "Line", COLUMN_NUMBER);
	text_table_column(&table->text, "Source", COLUMN_TEXT);
}

/* Lines are asked for in order. */
static struct line_cost take_cost(const line_cost_list *costs, size_t *next, int32_t line)
{
	return *next < costs->count && costs->items[*next].line == line ? costs->items[(*next)++]
									: (struct line_cost){0};
}

static void add_line(struct source_table *table, int32_t line, const char *number, const char *text)
{
	const struct profile *profile = table->profile;
	struct line_cost cost = take_cost(&table->costs, &table->next_cost, line);
	/* Without stacks, the columns of a recursive line may each count a sample. */
	cost.total = MIN(cost.total, table->whole);
	uint64_t waiting = take_cost(&table->waits, &table->next_wait, line).total;
	struct number_text cells[MAX_COLUMNS] = {as_share(cost.total, table->whole),
						 as_amount_or_dash(profile, cost.total),
						 as_amount_or_dash(profile, cost.self)};
	size_t count = 3;
	if (table->waits.count)
		cells[count++] = as_share(waiting, cost.total);
	if (table->shows_native) {
		cells[count++] = as_share(cost.by_leaf[LEAF_NATIVE], cost.total);
		cells[count++] = as_share(cost.by_leaf[LEAF_BUILT_IN], cost.total);
	}
	for (size_t i = 0; i < count; i++)
		text_table_cell(&table->text, cost.total ? cells[i].text : "");
	text_table_cell(&table->text, number);
	AUTO_FREE char *printable = printable_source(text);
	text_table_cell(&table->text, printable);
}

static void add_numbered_line(struct source_table *table, int32_t line, const char *text)
{
	AUTO_FREE char *number = line ? xasprintf("%d", line) : xstrdup("?");
	add_line(table, line, number, text);
}

/* Each cost gets a row, whether or not the listing has its line. */
static void add_costs_before(struct source_table *table, int64_t line)
{
	while (table->next_cost < table->costs.count &&
	       table->costs.items[table->next_cost].line < line)
		add_numbered_line(table, table->costs.items[table->next_cost].line, "");
}

static void put_function(struct report *report, struct source_reader *reader,
			 const struct rank *function, bool mixed)
{
	const struct profile *profile = report->profile;
	struct place_table *functions = &report->whole_functions;
	AUTO(source_table_deinit)
	struct source_table table = {
		.profile = profile,
		.whole = rank_total(function),
		.costs = list_line_costs(profile, &EVERYTHING, functions, function->place),
		.shows_native = mixed && place_table_get(functions, function->place)->interpreted,
	};
	if (!profile->runs_without_stacks)
		table.waits = list_line_costs(profile, &(struct scope){.phases = ONLY_WAITING},
					      functions, function->place);
	AUTO(listing_deinit)
	struct listing listing = list_source(reader, function->frame, &table.costs);
	add_columns(&table);
	array_for_each (line, &listing.lines) {
		if (line > listing.lines.items && line->number > line[-1].number + 1)
			add_line(&table, -1, "...", "");
		add_costs_before(&table, line->number);
		add_numbered_line(&table, line->number, line->text);
	}
	add_costs_before(&table, INT64_MAX);

	put_function_heading(report, function, NULL);
	if (listing.remark)
		put_paragraph(&report->out, "%s", listing.remark);
	put_text_table(&report->out, &table.text);
}

void put_source(struct report *report)
{
	const struct profile *profile = report->profile;
	AUTO(source_reader_deinit)
	struct source_reader reader = {profile, .root = report->document->report.source_root};
	AUTO_ARRAY rank_list found = report_find_functions(report, &EVERYTHING);
	size_t shown = matches_to_show(report, found.count);
	bool mixed = has_mixed_stacks(&profile->catalog), interpreted = false;
	for (size_t i = 0; i < shown; i++) {
		put_function(report, &reader, &found.items[i], mixed);
		interpreted |= place_table_get(&report->whole_functions, found.items[i].place)
				       ->interpreted;
	}
	put_remainder(report, found.count, shown, "matching function");
	if (!interpreted)
		return;
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "%s",
		      mixed ? "Native is the part of a line that is in native libraries, and "
			      "Built-in the part in the interpreter's own operators and functions."
		      : view_hides_frames(&profile->view)
			      ? "To see how much was native, record with --frames mixed and hide "
				"no frames."
			      : "To see how much was native, record with --frames mixed.");
}
