#include "stream/writer.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/map.h"
#include "stream/encode.h"
#include "stream/format.h"

#include <string.h>

enum {
	LONG_RECORD_BYTES = 1 << 20,
	/* Halving a record renders it again, so deep stacks are divided beforehand. */
	MOST_FRAMES_IN_A_RECORD = 1 << 16,
};

/* The state of writing one run. */
struct run_writer {
	const struct run *run;
	FILE *file;
	ARRAY(char) line;
	json_int_t seq;
	uint32_t strings; /* these seven count the definitions written */
	uint32_t frames;
	uint32_t stacks;
	uint32_t late_names;
	uint32_t file_digests;
	size_t thread_changes;
	size_t processes;
	ARRAY(uint64_t) stack_samples; /* by stack id */
	uint64_t samples_total;

	/* A stream has one frame for all the addresses of a function without a name. */
	struct interner stream_frames;
	ARRAY(frame_id) stream_ids; /* by the catalog's */
};

struct writer {
	struct sink sink;
	struct output *output;
	bool live;
	struct map runs; /* run_writer by the run's address */
};

/* A list that is being written, in as many records as it needs. */
struct record_list {
	struct run_writer *state;
	const char *type;
	const char *key;
	json_t *fields; /* what else each record holds; borrowed, and may be NULL */
	json_t *items;
};

static struct writer *as_writer(struct sink *sink)
{
	return CONTAINER_OF(sink, struct writer, sink);
}

static struct run_writer *run_writer_of(struct sink *sink, const struct run *run)
{
	return map_get(&as_writer(sink)->runs, (uintptr_t)run);
}

static void run_writer_destroy(struct run_writer *state)
{
	array_deinit(&state->line);
	array_deinit(&state->stack_samples);
	interner_deinit(&state->stream_frames);
	array_deinit(&state->stream_ids);
	free(state);
}

static int append_to_line(const char *text, size_t size, void *context)
{
	struct run_writer *state = context;
	array_reserve(&state->line, state->line.count + size);
	memcpy(state->line.items + state->line.count, text, size);
	state->line.count += size;
	return 0;
}

/* Makes the run's next line. Takes over the fields. */
static void render(struct run_writer *state, const char *type, json_t *fields)
{
	json_auto_t *record = json_pack("{ss si ss sI}", "type", type, "v", STREAM_VERSION,
					"run_id", state->run->id, "seq", state->seq);
	json_object_update_new(record, fields);
	state->line.count = 0;
	json_dump_callback(record, append_to_line, state, JSON_COMPACT);
	array_push(&state->line, '\n');
}

static void write_line(struct run_writer *state)
{
	fwrite(state->line.items, 1, state->line.count, state->file);
	state->seq++;
}

static void write_record(struct run_writer *state, const char *type, json_t *fields)
{
	render(state, type, fields);
	write_line(state);
}

/* Deep stacks and long names go into smaller records, which stay far below the reader's limit. */
static void write_items(const struct record_list *list, size_t first, size_t count)
{
	json_t *fields = list->fields ? json_copy(list->fields) : json_object();
	json_t *items = json_array();
	for (size_t i = first; i < first + count; i++)
		json_array_append(items, json_array_get(list->items, i));
	json_object_set_new(fields, list->key, items);

	render(list->state, list->type, fields);
	if (count > 1 && list->state->line.count > LONG_RECORD_BYTES) {
		write_items(list, first, count / 2);
		write_items(list, first + count / 2, count - count / 2);
	} else {
		write_line(list->state);
	}
}

static void list_write(struct record_list *list)
{
	write_items(list, 0, json_array_size(list->items));
	json_decref(TAKE(list->items));
}

static void list_add(struct record_list *list, json_t *item)
{
	if (json_array_size(list->items) == MAX_LIST_ITEMS)
		list_write(list);
	if (!list->items)
		list->items = json_array();
	json_array_append_new(list->items, item);
}

static void list_end(struct record_list *list)
{
	if (list->items)
		list_write(list);
}

/* Ends the list, and starts another with the same `fields`. */
static void list_switch(struct record_list *list, const char *type, const char *key)
{
	list_end(list);
	list->type = type;
	list->key = key;
}

static void list_new_frames(struct record_list *list, struct run_writer *state)
{
	const struct catalog *catalog = &state->run->catalog;
	array_extend(&state->stream_ids, (size_t)interner_count(&catalog->frames) + 1);
	while (state->frames < interner_count(&catalog->frames)) {
		struct frame frame = *catalog_frame(catalog, ++state->frames);
		frame.pid = 0;
		frame.address = 0;
		uint32_t known = interner_count(&state->stream_frames);
		frame_id id = interner_add(&state->stream_frames, &frame, sizeof frame);
		state->stream_ids.items[state->frames] = id;
		if (id > known)
			list_add(list, encode_frame(state->run, &frame, id));
	}
}

static void list_new_stacks(struct record_list *list, struct run_writer *state)
{
	const struct run *run = state->run;
	for (size_t frames = 0; state->stacks < interner_count(&run->catalog.stacks);) {
		list_add(list, encode_stack(run, ++state->stacks, state->stream_ids.items));
		frames += catalog_stack(&run->catalog, state->stacks).depth;
		if (frames >= MOST_FRAMES_IN_A_RECORD) {
			list_end(list);
			frames = 0;
		}
	}
}

static void write_definitions(struct run_writer *state)
{
	const struct run *run = state->run;
	struct record_list list = {.state = state};
	list_switch(&list, "str_def", "defs");
	while (state->strings <= interner_count(&run->catalog.strings))
		list_add(&list, encode_string(run, state->strings++));
	list_switch(&list, "frame_def", "defs");
	list_new_frames(&list, state);
	list_switch(&list, "jit_name", "defs");
	while (state->late_names < table_count(&run->late_names))
		list_add(&list, encode_late_name(run, ++state->late_names));
	list_switch(&list, "file_def", "defs");
	while (state->file_digests < table_count(&run->file_digests))
		list_add(&list, encode_file_digest(run, ++state->file_digests));
	list_switch(&list, "stack_def", "defs");
	list_new_stacks(&list, state);
	list_switch(&list, "process_def", "defs");
	for (; state->processes < run->processes_added; state->processes++) {
		size_t index = run->processes.count - (run->processes_added - state->processes);
		list_add(&list, encode_process(&run->processes.items[index]));
	}
	list_switch(&list, "thread_def", "defs");
	while (state->thread_changes < run->thread_changes.count)
		list_add(&list,
			 encode_thread(run, run->thread_changes.items[state->thread_changes++]));
	list_end(&list);
}

static void write_events(struct run_writer *state, const struct window *window, json_t *bounds)
{
	const struct run *run = state->run;
	struct record_list list = {.state = state, .fields = bounds};
	list_switch(&list, "raw", "samples");
	array_for_each (sample, &window->raw)
		list_add(&list, encode_timed_sample(run, sample));
	list_switch(&list, "memory", "levels");
	array_for_each (level, &window->levels)
		list_add(&list, encode_level(level));
	list_switch(&list, "growth", "charges");
	array_for_each (growth, &window->growth)
		list_add(&list, encode_growth(run, growth));
	list_switch(&list, "pages", "changes");
	array_for_each (change, &window->pages)
		list_add(&list, encode_page_change(run, change));
	list_switch(&list, "heap", "events");
	array_for_each (event, &window->heap)
		list_add(&list, encode_heap_event(run, event));
	list_switch(&list, "holders", "entries");
	array_for_each (entry, &window->holders)
		list_add(&list, encode_holder_entry(run, entry));
	list_switch(&list, "tasks", "entries");
	array_for_each (entry, &window->tasks)
		list_add(&list, encode_task_entry(run, entry));
	list_switch(&list, "loop_blocks", "blocks");
	array_for_each (block, &window->loop_blocks)
		list_add(&list, encode_loop_block(run, block));
	list_switch(&list, "task_list", "tasks");
	array_for_each (task, &window->task_list)
		list_add(&list, encode_listed_task(run, task));
	list_switch(&list, "gil", "holders");
	array_for_each (thread, &window->gil_holders)
		list_add(&list, encode_gil_holder(run, *thread));
	list_switch(&list, "locks", "waits");
	array_for_each (wait, &window->locks)
		list_add(&list, encode_lock_wait(run, wait));
	list_end(&list);
}

static void write_entries(struct run_writer *state, const struct window *window, json_t *bounds)
{
	json_auto_t *fields = json_pack("{ss ss}", "kind", "stack", "scope", "window");
	json_object_update(fields, bounds);
	struct record_list list = {state, "agg", "entries", fields, NULL};
	array_for_each (entry, &window->entries) {
		list_add(&list, encode_entry(state->run, entry));
		array_extend(&state->stack_samples, (size_t)entry->activity.stack + 1);
		state->stack_samples.items[entry->activity.stack] += entry->count;
		state->samples_total += entry->count;
	}
	list_end(&list);
}

static void write_heartbeat(struct run_writer *state, const struct window *window, json_t *bounds)
{
	json_t *fields = json_pack("{sI}", "ts_usec", (json_int_t)window->end_usec);
	json_object_update(fields, bounds);
	write_record(state, "heartbeat", fields);
}

static void list_frames_of_stacks(struct record_list *list, const struct run_writer *state)
{
	struct frame_count {
		struct frame_total total;
		stack_id counted_in; /* so that recursion counts once */
	};
	const struct catalog *catalog = &state->run->catalog;
	const frame_id *stream_ids = state->stream_ids.items;
	AUTO_FREE struct frame_count *counts = xcalloc((size_t)state->frames + 1, sizeof *counts);
	for (stack_id id = 1; id < state->stack_samples.count; id++) {
		uint64_t samples = state->stack_samples.items[id];
		struct stack stack = catalog_stack(catalog, id);
		counts[stream_ids[stack.frames[0]]].total.self += samples;
		for (uint32_t i = 0; i < stack.depth; i++) {
			struct frame_count *count = &counts[stream_ids[stack.frames[i]]];
			count->total.cumulative += count->counted_in == id ? 0 : samples;
			count->counted_in = id;
		}
	}
	for (frame_id id = 1; id <= state->frames; id++) {
		counts[id].total.frame = id;
		if (counts[id].total.cumulative > 0)
			list_add(list, encode_frame_total(&counts[id].total));
	}
}

static void write_frame_table(struct run_writer *state)
{
	json_auto_t *fields = json_pack("{ss ss sI}", "kind", "frame", "scope", "final",
					"samples_total", (json_int_t)state->samples_total);
	struct record_list list = {state, "agg", "entries", fields, NULL};
	array_for_each (total, &state->run->frame_totals)
		list_add(&list, encode_frame_total(
					&(struct frame_total){state->stream_ids.items[total->frame],
							      total->self, total->cumulative}));
	list_frames_of_stacks(&list, state);
	list_write(&list);
}

static bool writer_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct writer *writer = as_writer(sink);
	struct run_writer *state = xcalloc(1, sizeof *state);
	*state = (struct run_writer){.run = run, .file = output_file(writer->output)};
	map_put(&writer->runs, (uintptr_t)run, state);
	write_record(state, "meta", encode_meta(run));
	return (writer->live ? output_publish : output_flush)(writer->output, error);
}

/* The counts come after the events, so that a window whose counts arrived is whole. */
static bool writer_window(struct sink *sink, const struct run *run, const struct window *window,
			  struct error *error)
{
	struct run_writer *state = run_writer_of(sink, run);
	json_auto_t *bounds = json_pack("{sI sI}", "start_usec", (json_int_t)window->start_usec,
					"end_usec", (json_int_t)window->end_usec);
	write_definitions(state);
	write_events(state, window, bounds);
	if (window->entries.count > 0)
		write_entries(state, window, bounds);
	else
		write_heartbeat(state, window, bounds);
	write_record(state, "stats", encode_stats(&run->stats, window->end_usec));
	return output_flush(as_writer(sink)->output, error);
}

static bool writer_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			  struct error *error)
{
	write_record(run_writer_of(sink, run), "error", encode_notice(notice));
	return output_flush(as_writer(sink)->output, error);
}

static bool writer_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct writer *writer = as_writer(sink);
	struct run_writer *state = map_remove(&writer->runs, (uintptr_t)run);
	if (run->frame_totals.count > 0)
		state->samples_total = run->ending.samples_total;
	write_definitions(state);
	write_frame_table(state);
	write_record(state, "end", encode_ending(&run->ending, state->samples_total));
	run_writer_destroy(state);
	return output_flush(writer->output, error);
}

static bool writer_finish(struct sink *sink, struct error *error)
{
	return output_commit(as_writer(sink)->output, error);
}

static void writer_destroy(struct sink *sink)
{
	struct writer *writer = as_writer(sink);
	map_for_each (slot, &writer->runs)
		run_writer_destroy(slot->value);
	map_deinit(&writer->runs);
	output_destroy(writer->output);
	free(writer);
}

struct sink *writer_create(struct output *output, bool live)
{
	static const struct sink_ops ops = {writer_begin, writer_window, writer_notice,
					    writer_end,	  writer_finish, writer_destroy};
	struct writer *writer = xcalloc(1, sizeof *writer);
	*writer = (struct writer){.sink = {&ops}, .output = output, .live = live};
	return &writer->sink;
}
