/* What grew and what shrank since a baseline. */
#include "base/cleanup.h"
#include "export/remarks.h"
#include "export/text/parts.h"

#include <math.h>
#include <string.h>

enum { CHANGE_ROWS = 10 };

struct change_row {
	const struct function_change *change;
	bool is_noise;
	double size; /* that it is sorted by */
	double other_size;
};

static const char *name_of(const struct function_change *change)
{
	return place_of_frame(&change->profile->catalog, change->frame, false).function;
}

static int by_size(const void *left, const void *right)
{
	const struct change_row *a = left, *b = right;
	return COMPARE(a->is_noise, b->is_noise)
		       ?: COMPARE(fabs(b->size), fabs(a->size))
		       ?: COMPARE(fabs(b->other_size), fabs(a->other_size))
		       ?: strcmp(name_of(a->change), name_of(b->change));
}

/* A change beyond noise decides whether the function grew. */
static double direction_of(struct change first, struct change second)
{
	bool second_decides =
		!change_size(first) || (change_is_noise(first) && !change_is_noise(second));
	return change_size(second_decides ? second : first);
}

static void add_difference_cell(struct text_table *table, const struct comparison *comparison,
				struct change change)
{
	double size = change_size(change);
	if (llround(size))
		text_table_cellf(table, "%c%s", size > 0 ? '+' : '-',
				 as_compared(comparison, fabs(size)).text);
	else
		text_table_cell(table, "-");
}

static void add_row(struct text_table *table, const struct comparison *comparison,
		    const struct change_row *row)
{
	const struct function_change *change = row->change;
	struct change shown = comparison->profile->view.by_total ? change->total : change->self;
	add_difference_cell(table, comparison, change->self);
	text_table_cell(table, shown.before ? as_compared(comparison, shown.before).text : "-");
	text_table_cell(table, shown.after ? as_compared(comparison, shown.after).text : "-");
	add_difference_cell(table, comparison, change->total);
	text_table_cell(table, name_of(change));
	add_location_cell(table, change->profile, change->frame);
	text_table_cell(table, row->is_noise ? "noise" : "");
}

/* `sign` is 1 for what grew and -1 for what shrank. */
static void put_direction(struct report *report, const struct comparison *comparison,
			  const function_change_list *changes, int sign)
{
	bool by_total = report->profile->view.by_total;
	AUTO_ARRAY ARRAY(struct change_row) rows = {0};
	array_for_each (change, changes) {
		struct change first = by_total ? change->total : change->self;
		struct change second = by_total ? change->self : change->total;
		if (direction_of(first, second) * sign > 0)
			array_push(&rows, (struct change_row){
						  change,
						  change_is_noise(first) && change_is_noise(second),
						  change_size(first), change_size(second)});
	}
	array_sort(&rows, by_size);
	if (!rows.count) {
		put_paragraph(&report->out, "  Nothing %s", sign > 0 ? "grew" : "shrank");
		return;
	}

	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Self", COLUMN_NUMBER);
	text_table_column(&table, by_total ? "Total before" : "Before", COLUMN_NUMBER);
	text_table_column(&table, by_total ? "Total after" : "After", COLUMN_NUMBER);
	text_table_column(&table, "Total", COLUMN_NUMBER);
	text_table_column(&table, sign > 0 ? "Grew" : "Shrank", COLUMN_FUNCTION);
	text_table_column(&table, "Location", COLUMN_LOCATION);
	text_table_column(&table, "", COLUMN_NUMBER);
	size_t shown = MIN(rows.count, report_limit(report, CHANGE_ROWS));
	for (size_t i = 0; i < shown; i++)
		add_row(&table, comparison, &rows.items[i]);
	put_text_table(&report->out, &table);
	put_remainder(report, rows.count, shown, row_noun(report));
}

void put_changes(struct report *report, const struct section *section)
{
	struct comparison comparison = document_comparison(report->document);
	AUTO_ARRAY function_change_list changes = compare_functions(&comparison, &section->scope);
	AUTO_FREE char *total =
		change_remark(&comparison, compare_totals(&comparison, &section->scope));
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "%s: %s", section->title, total);
	put_direction(report, &comparison, &changes, 1);
	fputc('\n', report->out.file);
	put_direction(report, &comparison, &changes, -1);
}
