#include "stream/replay.h"

#include "stream/decode_window.h"
#include "stream/format.h"

#include <string.h>

struct record_type {
	const char *type;
	bool (*read)(struct replay *replay, const struct record_type *type, struct fields *fields);
	const char *list_key;
	decode_function *decode_item;
};

void replay_init(struct replay *replay, struct sink *sink)
{
	*replay = (struct replay){.sink = sink, .next_seq = 1};
	decoder_init(&replay->decoder);
}

void replay_deinit(struct replay *replay)
{
	decoder_deinit(&replay->decoder);
}

static bool has_events(const struct window *window)
{
	return window->raw.count > 0 || window->levels.count > 0 || window->growth.count > 0 ||
	       window->pages.count > 0 || window->heap.count > 0 || window->holders.count > 0 ||
	       window->tasks.count > 0 || window->loop_blocks.count > 0 ||
	       window->locks.count > 0 || window->gil_holders.count > 0 ||
	       window->task_list.count > 0;
}

static void drop_excess_raw_samples(struct replay *replay)
{
	struct window *window = &replay->decoder.window;
	uint64_t timed = 0;
	array_for_each (sample, &window->raw)
		timed += sample->count;
	if (timed > replay->decoder.samples - replay->samples_emitted) {
		window->raw.count = 0;
		replay->integrity.windows_without_times++;
	}
}

/* Sends the window that is being gathered, if there is one, to the sink. */
static bool emit_window(struct replay *replay, struct error *error)
{
	struct run *run = &replay->decoder.run;
	struct window *window = &replay->decoder.window;
	if (!replay->has_bounds && !has_events(window))
		return true;
	drop_excess_raw_samples(replay);
	run->ending.duration_usec = MAX(run->ending.duration_usec, window->end_usec);
	replay->samples_emitted = replay->decoder.samples;
	replay->has_bounds = replay->has_counts = replay->is_whole = false;

	bool taken = sink_window(replay->sink, run, window, error);
	window_clear(window);
	window->start_usec = window->end_usec;
	return taken;
}

/* A stats record ends a window. Where those were filtered out, new bounds do. */
static bool enter_window(struct replay *replay, struct fields *fields, int64_t start, int64_t end)
{
	struct window *window = &replay->decoder.window;
	if (end < start)
		fields_fail(fields, "the window ends before it starts");
	if (fields->failed)
		return false;
	bool is_new = start != window->start_usec || end != window->end_usec;
	if (replay->has_bounds && is_new && !emit_window(replay, fields->error))
		return false;
	window->start_usec = start;
	window->end_usec = end;
	replay->has_bounds = true;
	return true;
}

static bool enter_stated_window(struct replay *replay, struct fields *fields)
{
	int64_t start = need_number(fields, "start_usec");
	return enter_window(replay, fields, start, need_number(fields, "end_usec"));
}

static bool read_items(struct replay *replay, struct fields *fields, const char *key,
		       decode_function *decode)
{
	json_t *record = fields->object, *items = need_array(fields, key);
	for (size_t i = 0, count = json_array_size(items); i < count && !fields->failed; i++) {
		fields->object = json_array_get(items, i);
		if (json_is_object(fields->object))
			decode(&replay->decoder, fields);
		else
			fields_fail(fields, "\"%s\" must hold objects", key);
	}
	fields->object = record;
	return !fields->failed;
}

static bool read_definitions(struct replay *replay, const struct record_type *type,
			     struct fields *fields)
{
	return read_items(replay, fields, type->list_key, type->decode_item);
}

/* Events that state no bounds belong to the window being gathered, unless they lie beyond it. */
static bool enter_window_of_events(struct replay *replay, struct fields *fields, const char *key)
{
	if (json_object_get(fields->object, "start_usec"))
		return enter_stated_window(replay, fields);
	const json_t *first = json_array_get(json_object_get(fields->object, key), 0);
	double ts_usec = json_number_value(json_object_get(first, "ts_usec"));
	bool beyond = replay->has_counts && ts_usec >= (double)replay->decoder.window.end_usec;
	return !beyond || emit_window(replay, fields->error);
}

static bool read_events(struct replay *replay, const struct record_type *type,
			struct fields *fields)
{
	return enter_window_of_events(replay, fields, type->list_key) &&
	       read_items(replay, fields, type->list_key, type->decode_item);
}

static bool read_counts(struct replay *replay, struct fields *fields)
{
	if (!enter_stated_window(replay, fields))
		return false;
	replay->has_counts = true;
	replay->is_whole = json_array_size(need_array(fields, "entries")) != MAX_LIST_ITEMS;
	return read_items(replay, fields, "entries", decode_entry);
}

static bool read_agg(struct replay *replay, const struct record_type *type, struct fields *fields)
{
	const char *kind = need_text(fields, "kind"), *scope = get_text(fields, "scope");
	if (strcmp(kind, "stack") == 0 && (!scope || strcmp(scope, "window") == 0))
		return read_counts(replay, fields);
	if (strcmp(kind, "frame") == 0 && (!scope || strcmp(scope, "final") == 0))
		return read_items(replay, fields, type->list_key, type->decode_item);
	return !fields->failed;
}

static bool read_heartbeat(struct replay *replay, const struct record_type *type,
			   struct fields *fields)
{
	(void)type;
	int64_t end = need_number(fields, "ts_usec");
	int64_t start = get_number(fields, "start_usec", MIN(replay->decoder.window.end_usec, end));
	if (!enter_window(replay, fields, start, end))
		return false;
	replay->has_counts = replay->is_whole = true;
	return true;
}

static bool read_stats(struct replay *replay, const struct record_type *type, struct fields *fields)
{
	(void)type;
	decode_stats(&replay->decoder, fields);
	return !fields->failed && emit_window(replay, fields->error);
}

static bool read_error(struct replay *replay, const struct record_type *type, struct fields *fields)
{
	(void)type;
	struct notice notice = {
		.code = need_text(fields, "code"),
		.message = need_text(fields, "message"),
		.fatal = get_flag(fields, "fatal"),
	};
	return !fields->failed &&
	       sink_notice(replay->sink, &replay->decoder.run, &notice, fields->error);
}

/* The run's total is the sum of what was read, even if `end` states another. */
static bool end_run(struct replay *replay, struct error *error)
{
	struct run *run = &replay->decoder.run;
	uint64_t stated = run->ending.samples_total;
	if (replay->decoder.samples > 0)
		run->frame_totals.count = 0;
	run->ending.samples_total = run->frame_totals.count > 0 ? replay->decoder.self_samples
								: replay->samples_emitted;
	replay->integrity.total_differs = run->ending.reason && stated != run->ending.samples_total;
	replay->integrity.stated_total = stated;
	replay->ended = true;
	return sink_end(replay->sink, run, error);
}

static bool read_end(struct replay *replay, const struct record_type *type, struct fields *fields)
{
	(void)type;
	if (!emit_window(replay, fields->error))
		return false;
	struct run_ending *ending = &replay->decoder.run.ending;
	decode_ending(&replay->decoder, fields);
	if (strcmp(ending->reason, REASON_CUT_SHORT) == 0)
		ending->reason = NULL;
	return !fields->failed && end_run(replay, fields->error);
}

static const struct record_type record_types[] = {
	{"agg", read_agg, "entries", decode_frame_total},
	{"stats", read_stats, NULL, NULL},
	{"raw", read_events, "samples", decode_timed_sample},
	{"heartbeat", read_heartbeat, NULL, NULL},
	{"memory", read_events, "levels", decode_level},
	{"growth", read_events, "charges", decode_growth},
	{"pages", read_events, "changes", decode_page_change},
	{"heap", read_events, "events", decode_heap_event},
	{"locks", read_events, "waits", decode_lock_wait},
	{"gil", read_events, "holders", decode_gil_holder},
	{"holders", read_events, "entries", decode_holder_entry},
	{"tasks", read_events, "entries", decode_task_entry},
	{"task_list", read_events, "tasks", decode_listed_task},
	{"loop_blocks", read_events, "blocks", decode_loop_block},
	{"str_def", read_definitions, "defs", decode_string},
	{"frame_def", read_definitions, "defs", decode_frame},
	{"jit_name", read_definitions, "defs", decode_late_name},
	{"file_def", read_definitions, "defs", decode_file_digest},
	{"stack_def", read_definitions, "defs", decode_stack},
	{"thread_def", read_definitions, "defs", decode_thread},
	{"process_def", read_definitions, "defs", decode_process},
	{"error", read_error, NULL, NULL},
	{"end", read_end, NULL, NULL},
	/* CPython's names */
	{"string_table", read_definitions, "strings", decode_string},
	{"frame_table", read_definitions, "frames", decode_frame},
};

static const struct record_type *find_type(const char *type)
{
	for (size_t i = 0; i < COUNT_OF(record_types); i++)
		if (strcmp(record_types[i].type, type) == 0)
			return &record_types[i];
	return NULL;
}

bool is_record_type(const char *type)
{
	return strcmp(type, "meta") == 0 || find_type(type);
}

static void follow_seq(struct replay *replay, struct fields *fields)
{
	int64_t seq = get_number(fields, "seq", replay->next_seq);
	if (seq < replay->next_seq) {
		replay->integrity.records_out_of_order++;
		return;
	}
	replay->integrity.records_missing += (uint64_t)(seq - replay->next_seq);
	replay->next_seq = seq + 1;
}

bool replay_record(struct replay *replay, const char *type, struct fields *fields)
{
	const struct record_type *known = find_type(type);
	if (known) {
		follow_seq(replay, fields);
		return !fields->failed && known->read(replay, known, fields);
	}
	const json_t *seq = json_object_get(fields->object, "seq");
	replay->next_seq += json_integer_value(seq) == replay->next_seq;
	return true;
}

bool replay_cut_short(struct replay *replay, struct error *error)
{
	return (!replay->is_whole || emit_window(replay, error)) && end_run(replay, error);
}
