/* `root;child;leaf COUNT`, as flamegraph.pl reads it. */
#include "analysis/function_table.h"
#include "base/cleanup.h"
#include "export/names.h"
#include "export/writers.h"

#include <inttypes.h>
#include <string.h>

/*
 * The format has no escapes. A semicolon would split the frame, and a number after a space at
 * the end would be taken for a count.
 */
static char *sanitized(char *label)
{
	for (char *semicolon = label; (semicolon = strchr(semicolon, ';'));)
		*semicolon = ':';
	char *space = strrchr(label, ' ');
	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	return label;
}

/* Functions of one name in different files make one frame, so lines are merged by label. */
struct collapser {
	struct function_table functions;
	struct interner labels;
	ARRAY(uint32_t) place_labels;
	struct table lines; /* label ids, root first, to a uint64_t */
};

static void collapser_deinit(struct collapser *collapser)
{
	function_table_deinit(&collapser->functions);
	interner_deinit(&collapser->labels);
	array_deinit(&collapser->place_labels);
	table_deinit(&collapser->lines);
}

/* Takes over the label. */
static uint32_t add_label(struct collapser *collapser, char *label)
{
	uint32_t id = interner_add(&collapser->labels, sanitized(label), strlen(label));
	free(label);
	return id;
}

static void add_row(struct collapser *collapser, const struct row *row)
{
	AUTO_ARRAY ARRAY(uint32_t) line = {0};
	if (row->thread)
		array_push(&line, add_label(collapser, thread_label(collapser->functions.profile,
								    row->thread)));
	struct call_chain chain = function_table_chain(&collapser->functions, row->chain);
	for (uint32_t i = chain.depth; i-- > 0;)
		array_push(&line, collapser->place_labels.items[chain.places[i] - 1]);
	*(uint64_t *)table_at(&collapser->lines, line.items, line.count * sizeof *line.items) +=
		function_table_weight(&collapser->functions, row->cost);
}

static void put_line(FILE *file, const struct collapser *collapser, uint32_t number)
{
	const struct interned *key = interner_get(&collapser->lines.keys, number);
	const uint32_t *labels = key->bytes;
	for (size_t i = 0; i < key->size / sizeof *labels; i++) {
		if (i > 0)
			fputc(';', file);
		fputs(interner_get(&collapser->labels, labels[i])->bytes, file);
	}
	fprintf(file, " %" PRIu64 "\n", *(uint64_t *)table_value(&collapser->lines, number));
}

bool write_collapsed(FILE *file, const struct document *document, struct error *error)
{
	(void)error;
	AUTO(collapser_deinit) struct collapser collapser = {.lines = TABLE_OF(uint64_t)};
	function_table_init(&collapser.functions, document->profile, 0);
	AUTO_ARRAY row_list rows = function_table_rows(&collapser.functions);
	for (place_id id = 1; id <= place_table_count(&collapser.functions.places); id++)
		array_push(&collapser.place_labels,
			   add_label(&collapser,
				     place_label(function_table_place(&collapser.functions, id))));
	array_for_each (row, &rows)
		add_row(&collapser, row);
	for (uint32_t number = 1; number <= table_count(&collapser.lines); number++)
		put_line(file, &collapser, number);
	return true;
}
