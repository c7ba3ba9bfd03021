#include "export/html/sources.h"

#include "analysis/function_search.h"
#include "analysis/listing.h"
#include "base/cleanup.h"
#include "base/utf8.h"
#include "code/ownership.h"
#include "export/names.h"

/* The page can show any metric, so a function has each line that any frame is on. */
struct function_lines {
	frame_id frame;
	string_id path;
	line_cost_list lines;
};

typedef ARRAY(struct function_lines) function_list;

/* So that each file is read once. */
static int by_path(const void *left, const void *right)
{
	const struct function_lines *a = left, *b = right;
	return COMPARE(a->path, b->path) ?: COMPARE(a->frame, b->frame);
}

static json_t *pack_listing(struct source_reader *reader, struct function_lines *function)
{
	sort_by_line(&function->lines);
	AUTO(listing_deinit)
	struct listing listing = list_source(reader, function->frame, &function->lines);
	json_t *lines = json_array();
	array_for_each (line, &listing.lines) {
		AUTO_FREE char *text = printable_source(line->text);
		json_array_append_new(lines, json_pack("[is]", line->number, text));
	}
	AUTO_FREE char *remark = utf8_printable(listing.remark ?: "");
	return json_pack("{si so ss}", "frame", (int)function->frame, "lines", lines, "remark",
			 remark);
}

static void add_wanted(function_list *functions, struct place_table *places, frame_id frame)
{
	place_id place = place_table_add_frame(places, frame);
	array_extend(functions, (size_t)place + 1);
	functions->items[place].frame = frame;
	functions->items[place].path = catalog_frame(places->catalog, frame)->path;
}

json_t *pack_sources(const struct document *document, struct error *error)
{
	const struct profile *profile = document->profile;
	const struct report_options *options = &document->report;
	const struct catalog *catalog = &profile->catalog;
	if (!options->source && !options->embeds_source)
		return json_array();
	AUTO(place_table_deinit) struct place_table places;
	place_table_init(&places, catalog, false);
	AUTO_ARRAY function_list functions = {0};
	if (options->source) {
		AUTO_ARRAY rank_list found =
			find_functions(profile, &EVERYTHING, &places, options->source);
		if (!found.count && profile_total(profile)) {
			error_set(error, "no function matches --source %s; sprof report lists them",
				  options->source);
			return NULL;
		}
		array_for_each (rank, &found)
			add_wanted(&functions, &places, rank->frame);
	}
	for (frame_id id = 1; id <= interner_count(&catalog->frames); id++) {
		const struct frame *frame = catalog_frame(catalog, id);
		if (options->embeds_source && frame_is_own(catalog, frame))
			add_wanted(&functions, &places, id);
		place_id place = place_table_add_frame(&places, id);
		if (frame->line > 0 && place < functions.count && functions.items[place].frame)
			array_push(&functions.items[place].lines,
				   (struct line_cost){.line = frame->line});
	}
	array_sort(&functions, by_path);

	AUTO(source_reader_deinit)
	struct source_reader reader = {profile, .root = options->source_root};
	json_t *listings = json_array();
	array_for_each (function, &functions) {
		if (function->frame)
			json_array_append_new(listings, pack_listing(&reader, function));
		array_deinit(&function->lines);
	}
	return listings;
}
