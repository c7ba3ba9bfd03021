/* What grew and what shrank since a baseline. */
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/text/parts.h"

#include <string.h>

enum { CHANGE_ROWS = 10 };
enum { BEFORE, AFTER, SIDES };

struct change {
	const char *function;
	const struct profile *profile; /* that the frame belongs to */
	frame_id frame;
	uint64_t self[SIDES];
	uint64_t total[SIDES];
};

/* Functions are paired by file name alone, since folders differ between builds and checkouts. */
static char *identity_of(const struct place *place)
{
	bool by_file = place->line || place_needs_path(place);
	return xasprintf("%d %s/%s", place->line, by_file ? path_tail(place->path, 1) : "",
			 place->function);
}

static void add_side(struct table *changes, const struct profile *profile,
		     const struct scope *scope, int side)
{
	AUTO(place_table_deinit) struct place_table places;
	place_table_init(&places, &profile->catalog, profile->view.lines);
	AUTO_ARRAY rank_list ranks = rank_functions(profile, scope, &places);
	array_for_each (rank, &ranks) {
		const struct place *place = place_table_get(&places, rank->place);
		AUTO_FREE char *identity = identity_of(place);
		struct change *change = table_at(changes, identity, strlen(identity));
		if (!change->total[side]) {
			change->function = place->function;
			change->profile = profile;
			change->frame = rank->frame;
		}
		change->self[side] += rank_self(rank);
		change->total[side] += rank_total(rank);
	}
}

static int64_t difference(const uint64_t amounts[SIDES])
{
	return (int64_t)(amounts[AFTER] - amounts[BEFORE]);
}

static int by_size(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	return COMPARE(llabs(difference(b->self)), llabs(difference(a->self)))
		?: COMPARE(llabs(difference(b->total)), llabs(difference(a->total)))
		?: strcmp(a->function, b->function);
}

static void add_difference_cell(struct text_table *table, const struct profile *profile,
				int64_t amount)
{
	if (amount)
		text_table_cellf(table, "%c%s", amount > 0 ? '+' : '-',
				 as_amount(profile, (uint64_t)llabs(amount)).text);
	else
		text_table_cell(table, "-");
}

/* `sign` is 1 for what grew and -1 for what shrank. */
static void put_direction(struct report *report, const struct table *changes, int sign)
{
	AUTO_ARRAY ARRAY(struct change) rows = {0};
	for (uint32_t row = 1; row <= table_count(changes); row++) {
		const struct change *change = table_value(changes, row);
		if ((difference(change->self) ?: difference(change->total)) * sign > 0)
			array_push(&rows, *change);
	}
	array_sort(&rows, by_size);
	if (!rows.count) {
		put_paragraph(&report->out, "  Nothing %s", sign > 0 ? "grew" : "shrank");
		return;
	}

	AUTO(text_table_deinit) struct text_table table = {0};
	text_table_column(&table, "Self", COLUMN_NUMBER);
	text_table_column(&table, "Before", COLUMN_NUMBER);
	text_table_column(&table, "After", COLUMN_NUMBER);
	text_table_column(&table, "Total", COLUMN_NUMBER);
	text_table_column(&table, sign > 0 ? "Grew" : "Shrank", COLUMN_FUNCTION);
	text_table_column(&table, "Location", COLUMN_LOCATION);
	size_t shown = MIN(rows.count, report_limit(report, CHANGE_ROWS));
	for (const struct change *change = rows.items; change < rows.items + shown; change++) {
		add_difference_cell(&table, report->profile, difference(change->self));
		for (int side = BEFORE; side < SIDES; side++)
			text_table_cell(
				&table,
				change->self[side]
					? as_amount(report->profile, change->self[side]).text
					: "-");
		add_difference_cell(&table, report->profile, difference(change->total));
		text_table_cell(&table, change->function);
		add_location_cell(&table, change->profile, change->frame);
	}
	put_text_table(&report->out, &table);
	put_remainder(report, rows.count, shown, "function");
}

void put_changes(struct report *report, const struct section *section)
{
	const struct profile *profile = report->profile, *baseline = report->document->baseline;
	AUTO(table_deinit) struct table changes = TABLE_OF(struct change);
	add_side(&changes, baseline, &section->scope, BEFORE);
	add_side(&changes, profile, &section->scope, AFTER);

	uint64_t before = scope_total(&section->scope, baseline);
	char percent[48] = "";
	if (before)
		snprintf(percent, sizeof percent, " (%+.1f%%)",
			 100 * ((double)section->total / (double)before - 1));
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "%s: %s before, %s after%s", section->title,
		      as_amount(profile, before).text, as_amount(profile, section->total).text,
		      percent);
	put_direction(report, &changes, 1);
	fputc('\n', report->out.file);
	put_direction(report, &changes, -1);
}
