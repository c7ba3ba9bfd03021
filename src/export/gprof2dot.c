/* The JSON that `gprof2dot -f json` reads. */
#include "analysis/function_table.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "export/json.h"
#include "export/names.h"
#include "export/writers.h"

#include <inttypes.h>

static json_t *function_of(const struct place *place)
{
	AUTO_FREE char *name = place_label(place);
	AUTO_FREE char *module = utf8_printable(path_tail(place->module, 1));
	return json_pack("{ss ss*}", "name", name, "module", *module ? module : NULL);
}

/* Threads are functions too, listed after the places. */
static void put_functions(FILE *file, const struct function_table *functions, const row_list *rows)
{
	fputs("\"functions\":[", file);
	for (place_id id = 1; id <= place_table_count(&functions->places); id++) {
		put_comma(file, id - 1);
		put_json(file, function_of(function_table_place(functions, id)));
	}
	thread_id listed = 0;
	array_for_each (row, rows) {
		if (row->thread == listed)
			continue;
		listed = row->thread;
		AUTO_FREE char *name = thread_label(functions->profile, listed);
		fputc(',', file);
		put_json(file, json_pack("{ss}", "name", name));
	}
	fputc(']', file);
}

static void put_events(FILE *file, const struct function_table *functions, const row_list *rows)
{
	fputs("\"events\":[", file);
	uint32_t thread_index = place_table_count(&functions->places) - 1;
	thread_id thread = 0;
	array_for_each (row, rows) {
		put_comma(file, (size_t)(row - rows->items));
		fputs("{\"callchain\":[", file);
		struct call_chain chain = function_table_chain(functions, row->chain);
		for (uint32_t i = 0; i < chain.depth; i++)
			put_number(file, i, chain.places[i] - 1);
		thread_index += row->thread != thread;
		thread = row->thread;
		if (thread)
			put_number(file, chain.depth, thread_index);
		fprintf(file, "],\"cost\":[%" PRIu64 "]}",
			function_table_weight(functions, row->cost));
	}
	fputc(']', file);
}

bool write_gprof2dot(FILE *file, const struct document *document, struct error *error)
{
	(void)error;
	AUTO(function_table_deinit) struct function_table functions;
	function_table_init(&functions, document->profile, 0);
	AUTO_ARRAY row_list rows = function_table_rows(&functions);
	bool bytes = profile_counts_bytes(document->profile);

	fputc('{', file);
	put_json_inside(file, json_pack("{si s[{ss ss}]}", "version", 0, "costs", "description",
					bytes ? "Memory" : "Samples", "unit",
					bytes ? "bytes" : "samples"));
	fputc(',', file);
	put_functions(file, &functions, &rows);
	fputc(',', file);
	put_events(file, &functions, &rows);
	fputs("}\n", file);
	return true;
}
