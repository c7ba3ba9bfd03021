/*
 * The Firefox Profiler's "gecko" format. A sample in it has no weight, so each gets a row; without
 * sample times they are spread over their window. Bytes are allocation markers.
 */
#include "analysis/function_table.h"
#include "analysis/memory_events.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/random.h"
#include "export/json.h"
#include "export/names.h"
#include "export/writers.h"

#include <inttypes.h>
#include <string.h>

enum { GECKO_VERSION = 27 };

#define RAMP_USEC (10 * USEC_PER_MSEC)

/* The profiler cannot load many more. Beyond it, one row stands for several samples. */
#define MAX_ROWS UINT64_C(1000000)

/* Counters are shown only beside a thread of this name, which is labelled with its process. */
#define MAIN_THREAD "GeckoMain"

/* A sample, or with bytes a marker. */
struct timed_row {
	int64_t usec;
	thread_id thread; /* 0 when threads are merged */
	chain_id chain;
	uint64_t bytes;
};

typedef ARRAY(struct timed_row) timed_row_list;

/* A thread's own tables. Their indices are the interners' ids less one. */
struct thread_tables {
	const struct function_table *functions;
	struct interner frames; /* of place_id */
	struct interner stacks; /* of struct link */
	struct table chains;	/* chain_id to the uint32_t id in `stacks` */
};

struct link {
	uint32_t prefix; /* 0 at the root */
	uint32_t frame;
};

static void tables_deinit(struct thread_tables *tables)
{
	interner_deinit(&tables->frames);
	interner_deinit(&tables->stacks);
	table_deinit(&tables->chains);
}

static uint32_t stack_index(struct thread_tables *tables, chain_id id)
{
	uint32_t *stack = table_at(&tables->chains, &id, sizeof id);
	struct call_chain chain = function_table_chain(tables->functions, id);
	for (uint32_t i = *stack ? 0 : chain.depth; i-- > 0;) {
		struct link link = {
			*stack, interner_add(&tables->frames, &chain.places[i], sizeof(place_id))};
		*stack = interner_add(&tables->stacks, &link, sizeof link);
	}
	return *stack - 1;
}

static void put_milliseconds(FILE *file, int64_t usec)
{
	put_number(file, 0, (uint64_t)(usec / USEC_PER_MSEC));
	fputc_unlocked('.', file);
	for (int place = 100; place > 0; place /= 10)
		fputc_unlocked('0' + (int)(usec / place % 10), file);
}

/* Starts a table with these columns. Its rows follow, and then "]}". */
static void begin_table(FILE *file, const char *name, const char *const columns[])
{
	json_t *schema = json_object();
	for (int i = 0; columns[i]; i++)
		json_object_set_new(schema, columns[i], json_integer(i));
	fprintf(file, "\"%s\":{\"schema\":", name);
	put_json(file, schema);
	fputs(",\"data\":[", file);
}

#define BEGIN_TABLE(file, name, ...) begin_table(file, name, (const char *[]){__VA_ARGS__, NULL})

static void put_samples(FILE *file, struct thread_tables *tables, const struct timed_row *rows,
			size_t count)
{
	BEGIN_TABLE(file, "samples", "stack", "time", "eventDelay");
	for (size_t i = 0; i < count; i++) {
		put_comma(file, i);
		fputc_unlocked('[', file);
		put_number(file, 0, stack_index(tables, rows[i].chain));
		fputc_unlocked(',', file);
		put_milliseconds(file, rows[i].usec);
		fputs_unlocked(",0]", file);
	}
	fputs("]},", file);
}

/* A marker's name is the first string, and its stack is a profile of one sample. */
static void put_markers(FILE *file, struct thread_tables *tables, const struct timed_row *rows,
			size_t count)
{
	BEGIN_TABLE(file, "markers", "name", "startTime", "endTime", "phase", "category", "data");
	for (size_t i = 0; i < count; i++) {
		put_comma(file, i);
		fputs("[0,", file);
		put_milliseconds(file, rows[i].usec);
		fprintf(file,
			",null,0,0,{\"type\":\"Native allocation\",\"size\":%" PRIu64
			",\"stack\":{\"samples\":{\"schema\":{\"stack\":0},\"data\":[[%u]]}}}]",
			rows[i].bytes, stack_index(tables, rows[i].chain));
	}
	fputs("]},", file);
}

static void put_stacks(FILE *file, const struct thread_tables *tables)
{
	BEGIN_TABLE(file, "stackTable", "prefix", "frame");
	for (uint32_t id = 1; id <= interner_count(&tables->stacks); id++) {
		const struct link *link = interner_get(&tables->stacks, id)->bytes;
		put_comma(file, id - 1);
		if (link->prefix)
			fprintf(file, "[%u,%u]", link->prefix - 1, link->frame - 1);
		else
			fprintf(file, "[null,%u]", link->frame - 1);
	}
	fputs("]},", file);
}

static const struct place *frame_place(const struct thread_tables *tables, uint32_t id)
{
	return function_table_place(tables->functions,
				    *(const place_id *)interner_get(&tables->frames, id)->bytes);
}

/*
 * Firefox merges frames with one location into a function, so the location has a line only with
 * --lines.
 */
static json_t *location_of(const struct place *place, bool lines)
{
	if ((lines && place->line) || (place->interpreted && *place->path))
		return json_sprintf("%s (%s:%d)", place->function, place->path,
				    lines ? place->line : 0);
	const char *library = path_tail(*place->module ? place->module : place->path, 1);
	if (!*library || strchr(library, ')'))
		return json_string(place->function);
	return json_sprintf("%s (in %s)", place->function, library);
}

/* Each language is a category, but for the unknown one, which shares that of the markers. */
static int category_index(language_id language)
{
	return (int)(language < LANGUAGE_UNKNOWN ? language : language - 1);
}

static json_t *categories_of(const struct catalog *catalog)
{
	json_t *list = json_array();
	for (language_id id = 0; id < language_set_count(&catalog->languages); id++) {
		const struct language_info *language = catalog_language(catalog, id);
		if (id != LANGUAGE_UNKNOWN)
			json_array_append_new(list,
					      json_pack("{ss ss s[s]}", "name", language->category,
							"color", language->category_color,
							"subcategories", "Other"));
	}
	return list;
}

/* A frame's location is the string with the frame's id. */
static void put_frames(FILE *file, const struct thread_tables *tables)
{
	BEGIN_TABLE(file, "frameTable", "location", "relevantForJS", "innerWindowID",
		    "implementation", "line", "column", "category", "subcategory");
	for (uint32_t id = 1; id <= interner_count(&tables->frames); id++) {
		const struct place *place = frame_place(tables, id);
		put_comma(file, id - 1);
		put_json(file, json_pack("[i b i n o n i i]", id, false, 0,
					 place->line ? json_integer(place->line) : json_null(),
					 category_index(place->language), 0));
	}
	fputs("]},\"stringTable\":[\"Native allocation\"", file);
	for (uint32_t id = 1; id <= interner_count(&tables->frames); id++) {
		fputc(',', file);
		put_json(file, location_of(frame_place(tables, id),
					   tables->functions->profile->view.lines));
	}
	fputc(']', file);
}

static json_t *thread_members(const struct profile *profile, thread_id id)
{
	const struct profile_thread *thread = id ? profile_thread(profile, id) : NULL;
	string_id command = id ? profile_process_of(profile, id)->command : 0;
	AUTO_FREE char *name = id ? thread_label(profile, id) : xstrdup(MAIN_THREAD);
	AUTO_FREE char *title = profile_title(profile);
	return json_pack("{ss ss ss si si si sn}", "name", name, "processName",
			 command ? profile_string(profile, command) : title, "processType",
			 "default", "pid", thread ? thread->pid : profile->pid, "tid",
			 thread ? thread->tid : 0, "registerTime", 0, "unregisterTime");
}

static void put_thread(FILE *file, const struct function_table *functions,
		       const struct timed_row *rows, size_t count)
{
	AUTO(tables_deinit) struct thread_tables tables = {functions, .chains = TABLE_OF(uint32_t)};
	bool bytes = profile_counts_bytes(functions->profile);
	fputc('{', file);
	put_json_inside(file, thread_members(functions->profile, count ? rows->thread : 0));
	fputc(',', file);
	put_samples(file, &tables, rows, bytes ? 0 : count);
	put_markers(file, &tables, rows, bytes ? count : 0);
	put_stacks(file, &tables);
	put_frames(file, &tables);
	fputc('}', file);
}

static void put_threads(FILE *file, const struct function_table *functions,
			const timed_row_list *rows)
{
	const struct timeline *timeline = &functions->profile->timeline;
	bool has_counters = timeline->levels.count || timeline->heap.count;
	size_t written = 0;
	fputs("\"threads\":[", file);
	for (size_t first = 0, end = 0; first < rows->count; first = end) {
		while (end < rows->count && rows->items[end].thread == rows->items[first].thread)
			end++;
		put_comma(file, written++);
		put_thread(file, functions, rows->items + first, end - first);
	}
	if (!written || (has_counters && functions->profile->view.split_threads)) {
		put_comma(file, written);
		put_thread(file, functions, NULL, 0);
	}
	fputc(']', file);
}

static void add_timed_row(struct function_table *functions, timed_row_list *rows, int64_t usec,
			  thread_id thread, stack_id stack, uint64_t bytes)
{
	array_push(rows, (struct timed_row){usec, functions->grouping & BY_THREAD ? thread : 0,
					    function_table_chain_of(functions, stack), bytes});
}

/*
 * The remainder of a stack's time counts towards its next row. Each stack starts with a random
 * remainder, so that stacks with less time than a row are neither all lost nor all inflated.
 */
static timed_row_list list_samples(struct function_table *functions, uint64_t row_usec)
{
	const struct profile *profile = functions->profile;
	struct random random = {0};
	size_t stack_count = (size_t)interner_count(&profile->catalog.stacks) + 1;
	AUTO_FREE uint64_t *left_usec = xcalloc(stack_count, sizeof *left_usec);
	for (size_t id = 0; id < stack_count; id++)
		left_usec[id] = random_below(&random, row_usec);

	timed_row_list rows = {0};
	array_for_each (span, &profile->timeline.spans) {
		uint64_t usec = left_usec[span->activity.stack] + span->usec,
			 row_count = usec / row_usec;
		left_usec[span->activity.stack] = usec % row_usec;
		__uint128_t length = (uint64_t)(span->end_usec - span->start_usec);
		for (uint64_t i = 0; i < row_count; i++)
			add_timed_row(functions, &rows,
				      span->start_usec + (int64_t)(length * i / row_count),
				      span->activity.thread, span->activity.stack, 0);
	}
	return rows;
}

static timed_row_list list_markers(struct function_table *functions)
{
	AUTO_ARRAY memory_event_list events = list_memory_events(functions->profile);
	timed_row_list rows = {0};
	array_for_each (event, &events)
		add_timed_row(functions, &rows, event->ts_usec, event->thread, event->stack,
			      event->bytes);
	return rows;
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct timed_row *a = left, *b = right;
	return COMPARE(a->thread, b->thread) ?: COMPARE(a->usec, b->usec);
}

static void put_change(FILE *file, size_t index, int64_t usec, int64_t bytes)
{
	put_comma(file, index);
	fputc('[', file);
	put_milliseconds(file, usec);
	fprintf(file, ",%d,%" PRId64 "]", bytes != 0, bytes);
}

/*
 * A counter is a list of changes; in `changes` the bytes of a fall have wrapped around. The graph
 * joins its rows with straight lines, so a row of no change ends each quiet stretch.
 */
static void put_counter(FILE *file, const struct profile *profile, const char *name,
			timed_row_list *changes)
{
	array_sort(changes, by_thread_and_time);
	fputc('{', file);
	put_json_inside(file, json_pack("{ss ss ss}", "name", name, "category", "Memory",
					"description", name));
	fputs(",\"sample_groups\":[{\"id\":0,", file);
	BEGIN_TABLE(file, "samples", "time", "number", "count");
	int64_t last = MIN(profile->start_usec, changes->items[0].usec);
	put_change(file, 0, last, 0);
	array_for_each (change, changes) {
		if (change->usec - last > 2 * RAMP_USEC)
			put_change(file, 1, change->usec - RAMP_USEC, 0);
		put_change(file, 1, change->usec, (int64_t)change->bytes);
		last = change->usec;
	}
	put_change(file, 1, MAX(last, profile->end_usec), 0);
	fputs("]}}]}", file);
}

static void put_counters(FILE *file, const struct profile *profile)
{
	AUTO_ARRAY timed_row_list resident = {0};
	uint64_t before = 0;
	array_for_each (level, &profile->timeline.levels) {
		array_push(&resident, (struct timed_row){level->ts_usec,
							 .bytes = resident_bytes(level) - before});
		before = resident_bytes(level);
	}
	AUTO_ARRAY timed_row_list heap = {0};
	array_for_each (block, &profile->timeline.heap) {
		array_push(&heap, (struct timed_row){MAX(block->start_usec, profile->start_usec),
						     .bytes = block->bytes});
		if (block->end_usec != END_OF_TIME)
			array_push(&heap,
				   (struct timed_row){MAX(block->end_usec, profile->start_usec),
						      .bytes = -block->bytes});
	}

	fputs("\"counters\":[", file);
	if (resident.count)
		put_counter(file, profile, "Resident memory", &resident);
	if (heap.count) {
		put_comma(file, resident.count);
		put_counter(file, profile, "Live heap", &heap);
	}
	fputc(']', file);
}

static json_t *meta_of(const struct profile *profile, uint64_t row_usec)
{
	AUTO_FREE char *title = profile_title(profile);
	return json_pack("{si sf sf sn si ss si sb so s[]}", "version", GECKO_VERSION, "interval",
			 (double)row_usec / USEC_PER_MSEC, "startTime",
			 (double)profile->start_unix_usec / USEC_PER_MSEC, "shutdownTime",
			 "processType", 0, "product", title, "stackwalk", 1, "presymbolicated",
			 true, "categories", categories_of(&profile->catalog), "markerSchema");
}

bool write_firefox(FILE *file, const struct document *document, struct error *error)
{
	(void)error;
	const struct profile *profile = document->profile;
	bool bytes = profile_counts_bytes(profile);
	uint64_t samples = bytes ? 0 : profile_total(profile) / (uint64_t)profile->interval_usec;
	uint64_t stride = MAX(howmany(samples, MAX_ROWS), 1);
	uint64_t row_usec = stride * (uint64_t)profile->interval_usec;
	if (stride > 1)
		document->say(
			"the Firefox Profiler cannot load this many samples, so each row stands "
			"for %" PRIu64 "; --from, --to or --%s keep more detail",
			stride, profile_counts_tasks(profile) ? "focus" : "thread");

	AUTO(function_table_deinit) struct function_table functions;
	function_table_init(&functions, profile, BY_LINE);
	AUTO_ARRAY timed_row_list rows =
		bytes ? list_markers(&functions) : list_samples(&functions, row_usec);
	array_sort(&rows, by_thread_and_time);

	fputc('{', file);
	put_json_inside(file, json_pack("{so s[] s[] s[]}", "meta", meta_of(profile, row_usec),
					"libs", "processes", "pausedRanges"));
	fputc(',', file);
	put_threads(file, &functions, &rows);
	fputc(',', file);
	put_counters(file, profile);
	fputs("}\n", file);
	return true;
}
