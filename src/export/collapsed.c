/* `root;child;leaf COUNT`, as flamegraph.pl reads it. */
#include "analysis/function_table.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/format.h"
#include "export/names.h"

#include <inttypes.h>
#include <string.h>

/*
 * The format has no escapes. A semicolon would split the frame, and a number after a space at
 * the end would be taken for a count.
 */
static char *defused(char *label)
{
	for (char *semicolon = label; (semicolon = strchr(semicolon, ';'));)
		*semicolon = ':';
	char *space = strrchr(label, ' ');
	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	return label;
}

/* Functions of one name in different files make one frame, so lines are merged by label. */
struct folder {
	struct digest digest;
	struct interner labels;
	ARRAY(uint32_t) place_labels;
	struct table lines; /* label ids, root first, to a uint64_t */
};

static void folder_deinit(struct folder *folder)
{
	digest_deinit(&folder->digest);
	interner_deinit(&folder->labels);
	array_deinit(&folder->place_labels);
	table_deinit(&folder->lines);
}

/* Takes over the label. */
static uint32_t add_label(struct folder *folder, char *label)
{
	uint32_t id = interner_add(&folder->labels, defused(label), strlen(label));
	free(label);
	return id;
}

static void add_row(struct folder *folder, const struct row *row)
{
	AUTO_ARRAY ARRAY(uint32_t) line = {0};
	if (row->thread)
		array_push(&line,
			   add_label(folder, thread_label(folder->digest.profile, row->thread)));
	struct chain chain = digest_chain(&folder->digest, row->chain);
	for (uint32_t i = chain.depth; i-- > 0;)
		array_push(&line, folder->place_labels.items[chain.places[i] - 1]);
	*(uint64_t *)table_at(&folder->lines, line.items, line.count * sizeof *line.items) +=
		digest_weight(&folder->digest, row->cost);
}

static void put_line(FILE *file, const struct folder *folder, uint32_t number)
{
	const struct interned *key = interner_get(&folder->lines.keys, number);
	const uint32_t *labels = key->bytes;
	for (size_t i = 0; i < key->size / sizeof *labels; i++) {
		if (i > 0)
			fputc(';', file);
		fputs(interner_get(&folder->labels, labels[i])->bytes, file);
	}
	fprintf(file, " %" PRIu64 "\n", *(uint64_t *)table_value(&folder->lines, number));
}

bool write_collapsed(FILE *file, const struct document *document, struct error *error)
{
	(void)error;
	AUTO(folder_deinit) struct folder folder = {.lines = TABLE_OF(uint64_t)};
	digest_init(&folder.digest, document->profile, 0);
	AUTO_ARRAY row_list rows = digest_rows(&folder.digest);
	for (place_id id = 1; id <= table_count(&folder.digest.places); id++)
		array_push(&folder.place_labels,
			   add_label(&folder, place_label(digest_place(&folder.digest, id))));
	array_for_each (row, &rows)
		add_row(&folder, row);
	for (uint32_t number = 1; number <= table_count(&folder.lines); number++)
		put_line(file, &folder, number);
	return true;
}
