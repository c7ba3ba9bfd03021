#include "stream/writer.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/map.h"
#include "stream/encode.h"
#include "stream/format.h"

#include <string.h>

enum { LONG_RECORD_BYTES = 1 << 20 };

/* How far one run has been written. */
struct progress {
	const struct run *run;
	FILE *file;
	ARRAY(char) line;
	json_int_t seq;
	uint32_t strings; /* these five count the definitions written */
	uint32_t frames;
	uint32_t stacks;
	size_t thread_changes;
	size_t processes;
	ARRAY(uint64_t) stack_samples; /* by stack id */
	uint64_t samples_total;
};

struct writer {
	struct sink sink;
	struct output *output;
	bool live;
	struct map runs; /* progress by the run's address */
};

/* A list on its way out, in as many records as it needs. */
struct list {
	struct progress *progress;
	const char *type;
	const char *key;
	json_t *fields; /* what else each record holds; borrowed, and may be NULL */
	json_t *items;
};

static struct writer *as_writer(struct sink *sink)
{
	return CONTAINER_OF(sink, struct writer, sink);
}

static struct progress *progress_of(struct sink *sink, const struct run *run)
{
	return map_get(&as_writer(sink)->runs, (uintptr_t)run);
}

static void progress_destroy(struct progress *progress)
{
	array_deinit(&progress->line);
	array_deinit(&progress->stack_samples);
	free(progress);
}

static int append_to_line(const char *text, size_t size, void *context)
{
	struct progress *progress = context;
	array_reserve(&progress->line, progress->line.count + size);
	memcpy(progress->line.items + progress->line.count, text, size);
	progress->line.count += size;
	return 0;
}

/* Makes the run's next line. Takes over the fields. */
static void render(struct progress *progress, const char *type, json_t *fields)
{
	json_auto_t *record = json_pack("{ss si ss sI}", "type", type, "v", STREAM_VERSION,
					"run_id", progress->run->id, "seq", progress->seq);
	json_object_update_new(record, fields);
	progress->line.count = 0;
	json_dump_callback(record, append_to_line, progress, JSON_COMPACT);
	array_push(&progress->line, '\n');
}

static void write_line(struct progress *progress)
{
	fwrite(progress->line.items, 1, progress->line.count, progress->file);
	progress->seq++;
}

static void write_record(struct progress *progress, const char *type, json_t *fields)
{
	render(progress, type, fields);
	write_line(progress);
}

/* Deep stacks and long names go into smaller records, which stay far below the reader's limit. */
static void write_items(const struct list *list, size_t first, size_t count)
{
	json_t *fields = list->fields ? json_copy(list->fields) : json_object();
	json_t *items = json_array();
	for (size_t i = first; i < first + count; i++)
		json_array_append(items, json_array_get(list->items, i));
	json_object_set_new(fields, list->key, items);

	render(list->progress, list->type, fields);
	if (count > 1 && list->progress->line.count > LONG_RECORD_BYTES) {
		write_items(list, first, count / 2);
		write_items(list, first + count / 2, count - count / 2);
	} else {
		write_line(list->progress);
	}
}

static void list_write(struct list *list)
{
	write_items(list, 0, json_array_size(list->items));
	json_decref(TAKE(list->items));
}

static void list_add(struct list *list, json_t *item)
{
	if (json_array_size(list->items) == MAX_LIST_ITEMS)
		list_write(list);
	if (!list->items)
		list->items = json_array();
	json_array_append_new(list->items, item);
}

static void list_end(struct list *list)
{
	if (list->items)
		list_write(list);
}

/* Ends the list, and goes on with another whose records have the same further fields. */
static void list_switch(struct list *list, const char *type, const char *key)
{
	list_end(list);
	list->type = type;
	list->key = key;
}

static void write_definitions(struct progress *progress)
{
	const struct run *run = progress->run;
	struct list list = {.progress = progress};
	list_switch(&list, "str_def", "defs");
	while (progress->strings <= interner_count(&run->catalog.strings))
		list_add(&list, encode_string(run, progress->strings++));
	list_switch(&list, "frame_def", "defs");
	while (progress->frames < interner_count(&run->catalog.frames))
		list_add(&list, encode_frame(run, ++progress->frames));
	list_switch(&list, "stack_def", "defs");
	while (progress->stacks < interner_count(&run->catalog.stacks))
		list_add(&list, encode_stack(run, ++progress->stacks));
	list_switch(&list, "process_def", "defs");
	while (progress->processes < run->processes.count)
		list_add(&list, encode_process(&run->processes.items[progress->processes++]));
	list_switch(&list, "thread_def", "defs");
	while (progress->thread_changes < run->thread_changes.count)
		list_add(&list,
			 encode_thread(run, run->thread_changes.items[progress->thread_changes++]));
	list_end(&list);
}

static void write_events(struct progress *progress, const struct window *window, json_t *bounds)
{
	const struct run *run = progress->run;
	struct list list = {.progress = progress, .fields = bounds};
	list_switch(&list, "raw", "samples");
	array_for_each (sample, &window->raw)
		list_add(&list, encode_timed_sample(run, sample));
	list_switch(&list, "memory", "levels");
	array_for_each (level, &window->levels)
		list_add(&list, encode_level(level));
	list_switch(&list, "growth", "charges");
	array_for_each (growth, &window->growth)
		list_add(&list, encode_growth(run, growth));
	list_switch(&list, "heap", "events");
	array_for_each (event, &window->heap)
		list_add(&list, encode_heap_event(run, event));
	list_switch(&list, "locks", "waits");
	array_for_each (wait, &window->locks)
		list_add(&list, encode_lock_wait(run, wait));
	list_end(&list);
}

static void write_entries(struct progress *progress, const struct window *window, json_t *bounds)
{
	json_auto_t *fields = json_pack("{ss ss}", "kind", "stack", "scope", "window");
	json_object_update(fields, bounds);
	struct list list = {progress, "agg", "entries", fields, NULL};
	array_for_each (entry, &window->entries) {
		list_add(&list, encode_entry(progress->run, entry));
		array_extend(&progress->stack_samples, (size_t)entry->activity.stack + 1);
		progress->stack_samples.items[entry->activity.stack] += entry->count;
		progress->samples_total += entry->count;
	}
	list_end(&list);
}

static void write_heartbeat(struct progress *progress, const struct window *window, json_t *bounds)
{
	json_t *fields = json_pack("{sI}", "ts_usec", (json_int_t)window->end_usec);
	json_object_update(fields, bounds);
	write_record(progress, "heartbeat", fields);
}

static void list_frames_of_stacks(struct list *list, const struct progress *progress)
{
	struct tally {
		struct frame_total total;
		stack_id counted_in; /* so that recursion counts once */
	};
	const struct catalog *catalog = &progress->run->catalog;
	AUTO_FREE struct tally *tallies = xcalloc((size_t)progress->frames + 1, sizeof *tallies);
	for (stack_id id = 1; id < progress->stack_samples.count; id++) {
		uint64_t samples = progress->stack_samples.items[id];
		struct stack stack = catalog_stack(catalog, id);
		tallies[stack.frames[0]].total.self += samples;
		for (uint32_t i = 0; i < stack.depth; i++) {
			struct tally *tally = &tallies[stack.frames[i]];
			tally->total.cumulative += tally->counted_in == id ? 0 : samples;
			tally->counted_in = id;
		}
	}
	for (frame_id id = 1; id <= progress->frames; id++) {
		tallies[id].total.frame = id;
		if (tallies[id].total.cumulative > 0)
			list_add(list, encode_frame_total(&tallies[id].total));
	}
}

static void write_frame_table(struct progress *progress)
{
	json_auto_t *fields = json_pack("{ss ss sI}", "kind", "frame", "scope", "final",
					"samples_total", (json_int_t)progress->samples_total);
	struct list list = {progress, "agg", "entries", fields, NULL};
	array_for_each (total, &progress->run->frame_totals)
		list_add(&list, encode_frame_total(total));
	list_frames_of_stacks(&list, progress);
	list_write(&list);
}

static bool writer_begin(struct sink *sink, const struct run *run, struct error *error)
{
	struct writer *writer = as_writer(sink);
	struct progress *progress = xcalloc(1, sizeof *progress);
	*progress = (struct progress){.run = run, .file = output_file(writer->output)};
	map_put(&writer->runs, (uintptr_t)run, progress);
	write_record(progress, "meta", encode_meta(run));
	return (writer->live ? output_publish : output_flush)(writer->output, error);
}

/* The counts come after the events, so that a window whose counts arrived is whole. */
static bool writer_window(struct sink *sink, const struct run *run, const struct window *window,
			  struct error *error)
{
	struct progress *progress = progress_of(sink, run);
	json_auto_t *bounds = json_pack("{sI sI}", "start_usec", (json_int_t)window->start_usec,
					"end_usec", (json_int_t)window->end_usec);
	write_definitions(progress);
	write_events(progress, window, bounds);
	if (window->entries.count > 0)
		write_entries(progress, window, bounds);
	else
		write_heartbeat(progress, window, bounds);
	write_record(progress, "stats", encode_stats(&run->stats, window->end_usec));
	return output_flush(as_writer(sink)->output, error);
}

static bool writer_notice(struct sink *sink, const struct run *run, const struct notice *notice,
			  struct error *error)
{
	write_record(progress_of(sink, run), "error", encode_notice(notice));
	return output_flush(as_writer(sink)->output, error);
}

static bool writer_end(struct sink *sink, const struct run *run, struct error *error)
{
	struct writer *writer = as_writer(sink);
	struct progress *progress = map_remove(&writer->runs, (uintptr_t)run);
	if (run->frame_totals.count > 0)
		progress->samples_total = run->ending.samples_total;
	write_definitions(progress);
	write_frame_table(progress);
	write_record(progress, "end", encode_ending(&run->ending, progress->samples_total));
	progress_destroy(progress);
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
		progress_destroy(slot->value);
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
