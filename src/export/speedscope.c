/* speedscope's "sampled" profiles: one in all, or one a thread. */
#include "analysis/function_table.h"
#include "base/cleanup.h"
#include "export/json.h"
#include "export/names.h"
#include "export/writers.h"

/* Each span is a row, so that the Time Order view is true. */
static row_list rows_in_time_order(struct function_table *functions)
{
	const struct profile *profile = functions->profile;
	AUTO_ARRAY span_list spans = {0};
	array_for_each (span, &profile->timeline.spans)
		array_push(&spans, span);
	if (profile->view.split_threads)
		sort_spans_by_thread(&spans);

	row_list rows = {0};
	array_for_each (span, &spans) {
		struct row row = {
			.thread = profile->view.split_threads ? (*span)->activity.thread : 0,
			.chain = function_table_chain_of(functions, (*span)->activity.stack),
			.cost.amount = (*span)->usec,
		};
		array_push(&rows, row);
	}
	return rows;
}

static json_t *frame_of(const struct place *place)
{
	/* A line is shown only in a tooltip, so it goes into the name too. */
	AUTO_FREE char *name = place_label(place);
	json_t *frame = json_pack("{ss ss*}", "name", place->line ? name : place->function, "file",
				  *place->path ? place->path : NULL);
	if (place->line)
		json_object_set_new(frame, "line", json_integer(place->line));
	return frame;
}

static void put_stack(FILE *file, struct call_chain chain)
{
	fputc('[', file);
	for (uint32_t i = 0; i < chain.depth; i++)
		put_number(file, i, chain.places[chain.depth - 1 - i] - 1);
	fputc(']', file);
}

static void put_profile(FILE *file, const struct function_table *functions, const struct row *rows,
			size_t count)
{
	const struct profile *profile = functions->profile;
	AUTO_FREE char *name = count && rows->thread ? thread_label(profile, rows->thread)
						     : profile_title(profile);
	uint64_t total = 0;
	for (size_t i = 0; i < count; i++)
		total += rows[i].cost.amount;

	fputc('{', file);
	put_json_inside(file, json_pack("{ss ss ss si sI}", "type", "sampled", "name", name, "unit",
					profile_counts_bytes(profile) ? "bytes" : "microseconds",
					"startValue", 0, "endValue", (json_int_t)total));
	fputs(",\"samples\":[", file);
	for (size_t i = 0; i < count; i++) {
		put_comma(file, i);
		put_stack(file, function_table_chain(functions, rows[i].chain));
	}
	fputs("],\"weights\":[", file);
	for (size_t i = 0; i < count; i++)
		put_number(file, i, rows[i].cost.amount);
	fputs("]}", file);
}

/* speedscope refuses a file with no profile, so there is one even with no rows. */
static void put_profiles(FILE *file, const struct function_table *functions, const row_list *rows)
{
	if (!rows->count)
		put_profile(file, functions, NULL, 0);
	for (size_t first = 0, end = 0; first < rows->count; first = end) {
		while (end < rows->count && rows->items[end].thread == rows->items[first].thread)
			end++;
		put_comma(file, first);
		put_profile(file, functions, rows->items + first, end - first);
	}
}

bool write_speedscope(FILE *file, const struct document *document, struct error *error)
{
	(void)error;
	const struct profile *profile = document->profile;
	AUTO(function_table_deinit) struct function_table functions;
	function_table_init(&functions, profile, 0);
	bool timed = profile->timeline.spans.count && !profile_counts_bytes(profile);
	AUTO_ARRAY row_list rows =
		timed ? rows_in_time_order(&functions) : function_table_rows(&functions);
	AUTO_FREE char *title = profile_title(profile);

	fputc('{', file);
	put_json_inside(file,
			json_pack("{ss ss ss}", "$schema",
				  "https://www.speedscope.app/file-format-schema.json", "name",
				  title, "exporter", PACKAGE_NAME "@" PACKAGE_VERSION));
	fputs(",\"shared\":{\"frames\":[", file);
	for (place_id id = 1; id <= place_table_count(&functions.places); id++) {
		put_comma(file, id - 1);
		put_json(file, frame_of(function_table_place(&functions, id)));
	}
	fputs("]},\"profiles\":[", file);
	put_profiles(file, &functions, &rows);
	fputs("]}\n", file);
	return true;
}
