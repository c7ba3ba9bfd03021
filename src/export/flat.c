/*
 * One self-contained JSON object a line. Samples are written as their windows arrive; bytes come
 * at the end, since a peak is not known before. A row is joined from pieces that are encoded once.
 */
#include "analysis/memory_events.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/map.h"
#include "code/ownership.h"
#include "export/json.h"
#include "export/names.h"
#include "export/writers.h"

#include <inttypes.h>
#include <string.h>

/* Encoded stacks take far more memory than the catalog, so their cache is cleared at this size. */
enum { STACK_PIECES_LIMIT = 32 << 20 };

/* Encoded members by id, each made when first needed. */
typedef ARRAY(char *) piece_list;

static char **piece_at(piece_list *pieces, size_t id)
{
	if (id >= pieces->count)
		array_extend(pieces, id + 1);
	return &pieces->items[id];
}

static void pieces_deinit(piece_list *pieces)
{
	array_for_each (piece, pieces)
		free(*piece);
	array_deinit(pieces);
}

/* The ends of rows, which describe the stacks of one catalog. */
struct stack_pieces {
	const struct catalog *catalog;
	bool lines;
	piece_list names; /* by frame */
	piece_list stacks;
	size_t size; /* of the stacks */
};

static void stack_pieces_deinit(struct stack_pieces *pieces)
{
	pieces_deinit(&pieces->names);
	pieces_deinit(&pieces->stacks);
}

static const char *encoded_name(struct stack_pieces *pieces, frame_id frame)
{
	char **piece = piece_at(&pieces->names, frame);
	if (!*piece) {
		struct place place = place_of_frame(pieces->catalog, frame, pieces->lines);
		AUTO_FREE char *label = place.line ? place_label(&place) : NULL;
		*piece = json_inside(json_pack("[s]", label ?: place.function));
	}
	return *piece;
}

static void encode_stack(FILE *file, struct stack_pieces *pieces, struct stack stack)
{
	struct place leaf = place_of_frame(pieces->catalog, stack.frames[0], true);
	put_json_inside(file, json_pack("{ss ss si}", "func", leaf.function, "path", leaf.path,
					"line", leaf.line));
	frame_id own = nearest_own_frame(pieces->catalog, stack);
	if (own) {
		struct place place = place_of_frame(pieces->catalog, own, true);
		fputc_unlocked(',', file);
		put_json_inside(file, json_pack("{ss ss si}", "own_func", place.function,
						"own_path", place.path, "own_line", place.line));
	}
	fputs_unlocked(",\"stack\":[", file);
	for (uint32_t i = 0; i < stack.depth; i++) {
		put_comma(file, i);
		fputs_unlocked(encoded_name(pieces, stack.frames[i]), file);
	}
	fputs_unlocked(stack.truncated ? "],\"truncated\":true}\n" : "]}\n", file);
}

/* NULL for a stack that is too large to keep. */
static char *stack_piece(struct stack_pieces *pieces, struct stack stack)
{
	size_t size = 0;
	for (uint32_t i = 0; i < stack.depth; i++)
		size += strlen(encoded_name(pieces, stack.frames[i]));
	if (size > STACK_PIECES_LIMIT)
		return NULL;
	char *piece = NULL;
	FILE *memory = open_memstream(&piece, &size);
	if (!memory)
		out_of_memory();
	encode_stack(memory, pieces, stack);
	if (fclose(memory) != 0)
		out_of_memory();
	pieces->size += size;
	return piece;
}

/* Ends the row. */
static void put_stack(FILE *file, struct stack_pieces *pieces, stack_id id)
{
	if (pieces->size > STACK_PIECES_LIMIT) {
		pieces_deinit(&pieces->stacks);
		pieces->size = 0;
	}
	char **piece = piece_at(&pieces->stacks, id);
	if (!*piece)
		*piece = stack_piece(pieces, catalog_stack(pieces->catalog, id));
	if (*piece)
		fputs_unlocked(*piece, file);
	else
		encode_stack(file, pieces, catalog_stack(pieces->catalog, id));
}

/* A foreign stream may have no start time; then a row has only the offset. */
static json_t *time_members(int64_t start_unix_usec, int64_t offset_usec)
{
	json_int_t usec = start_unix_usec + offset_usec;
	time_t seconds = usec / USEC_PER_SEC;
	struct tm parts;
	if (!start_unix_usec || !gmtime_r(&seconds, &parts))
		return json_pack("{sI}", "offset_usec", (json_int_t)offset_usec);
	char date[64];
	strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", &parts);
	return json_pack("{so sI sI}", "time",
			 json_sprintf("%s.%06lldZ", date, usec % USEC_PER_SEC), "unix_usec", usec,
			 "offset_usec", (json_int_t)offset_usec);
}

static json_t *thread_members(int32_t pid, int32_t tid, const char *name)
{
	return json_pack("{si si ss}", "pid", pid, "tid", tid, "thread", name);
}

struct flat_run {
	char *origin;
	piece_list threads;
	size_t thread_changes; /* how many have been applied to `threads` */
	piece_list syscalls;
	piece_list waits;
	struct stack_pieces stacks;
};

struct flat {
	struct sink sink;
	FILE *file;
	struct view view;
	struct map runs; /* by address */
};

static struct flat *as_flat(struct sink *sink)
{
	return CONTAINER_OF(sink, struct flat, sink);
}

static void flat_run_destroy(struct flat_run *state)
{
	free(state->origin);
	pieces_deinit(&state->threads);
	pieces_deinit(&state->syscalls);
	pieces_deinit(&state->waits);
	stack_pieces_deinit(&state->stacks);
	free(state);
}

static bool flat_begin(struct sink *sink, const struct run *run, struct error *error)
{
	(void)error;
	struct flat *flat = as_flat(sink);
	json_t *labels = json_object();
	array_for_each (label, &run->labels)
		json_object_set_new(labels, label->key, json_string(label->value));
	struct flat_run *state = xcalloc(1, sizeof *state);
	state->origin = json_inside(json_pack("{ss* so ss ss}", "host", run->host, "labels", labels,
					      "run_id", run->id, "mode", mode_words[run->mode]));
	state->stacks = (struct stack_pieces){.catalog = &run->catalog, .lines = flat->view.lines};
	map_put(&flat->runs, (uintptr_t)run, state);
	return true;
}

/* The thread of a task only stands for its process. */
static void update_threads(struct flat_run *state, const struct run *run, enum metric metric)
{
	while (state->thread_changes < run->thread_changes.count) {
		thread_id id = run->thread_changes.items[state->thread_changes++];
		const struct run_thread *thread = run_thread(run, id);
		char **piece = piece_at(&state->threads, id);
		free(*piece);
		*piece = json_inside(
			metric == METRIC_TASKS
				? json_pack("{si ss}", "pid", thread->pid, "metric",
					    metric_words[metric])
				: thread_members(thread->pid, thread->tid, thread->name));
	}
}

static void put_text(FILE *file, piece_list *pieces, const char *key, const struct run *run,
		     string_id text)
{
	char **piece = piece_at(pieces, text);
	if (!*piece)
		*piece = json_inside(json_pack("{ss}", key, catalog_string(&run->catalog, text)));
	fprintf(file, "%s,", *piece);
}

static void put_entry(FILE *file, struct flat_run *state, const struct run *run,
		      const struct window_entry *entry)
{
	const struct activity *activity = &entry->activity;
	fputs_unlocked(state->threads.items[activity->thread], file);
	fputs_unlocked(",\"state\":\"", file);
	fputs_unlocked(state_words[activity->state], file);
	fputs_unlocked(activity->queued ? "\",\"queued\":true" : "\"", file);
	fputs_unlocked(",\"count\":", file);
	put_number(file, 0, entry->count);
	fputs_unlocked(",\"usec\":", file);
	put_number(file, 0, entry->count * (uint64_t)run->interval_usec);
	fputc_unlocked(',', file);
	if (activity->syscall)
		put_text(file, &state->syscalls, "syscall", run, activity->syscall);
	if (activity->waits_on)
		put_text(file, &state->waits, "waits_on", run, activity->waits_on);
	put_stack(file, &state->stacks, activity->stack);
}

static bool flat_window(struct sink *sink, const struct run *run, const struct window *window,
			struct error *error)
{
	(void)error;
	struct flat *flat = as_flat(sink);
	enum metric metric = view_metric(&flat->view, run->mode);
	if (!metric_is_time(metric))
		return true;
	struct flat_run *state = map_get(&flat->runs, (uintptr_t)run);
	update_threads(state, run, metric);
	AUTO_FREE char *time = json_inside(time_members(run->start_unix_usec, window->start_usec));
	AUTO_FREE char *start = xasprintf("{%s,\"window_usec\":%" PRId64 ",%s,", time,
					  window->end_usec - window->start_usec, state->origin);
	const entry_list *entries = metric == METRIC_TASKS ? &window->tasks : &window->entries;
	array_for_each (entry, entries) {
		fputs_unlocked(start, flat->file);
		put_entry(flat->file, state, run, entry);
	}
	return true;
}

static bool flat_end(struct sink *sink, const struct run *run, struct error *error)
{
	(void)error;
	flat_run_destroy(map_remove(&as_flat(sink)->runs, (uintptr_t)run));
	return true;
}

static void flat_destroy(struct sink *sink)
{
	struct flat *flat = as_flat(sink);
	map_for_each (slot, &flat->runs)
		flat_run_destroy(slot->value);
	map_deinit(&flat->runs);
	free(flat);
}

struct sink *stream_flat(FILE *file, const struct view *view)
{
	static const struct sink_ops ops = {.begin = flat_begin,
					    .window = flat_window,
					    .end = flat_end,
					    .destroy = flat_destroy};
	struct flat *flat = xcalloc(1, sizeof *flat);
	*flat = (struct flat){.sink = {&ops}, .file = file, .view = *view};
	return &flat->sink;
}

static json_t *event_members(const struct profile *profile, const struct memory_event *event)
{
	const struct profile_thread *thread = profile_thread(profile, event->thread);
	const struct profile_origin *origin = &profile->origins.items[thread->origin];
	json_t *labels = json_object();
	array_for_each (label, &origin->labels)
		json_object_set_new(labels, profile_string(profile, label->key),
				    json_string(profile_string(profile, label->value)));

	json_t *members = time_members(thread->start_unix_usec, event->ts_usec);
	json_object_update_new(
		members, json_pack("{ss* so ss}", "host",
				   origin->host ? profile_string(profile, origin->host) : NULL,
				   "labels", labels, "mode", mode_words[profile->mode]));
	json_object_update_new(members, thread_members(thread->pid, thread->tid,
						       profile_string(profile, thread->name)));
	json_object_update_new(
		members,
		json_pack("{ss sI ss*}", "metric", metric_words[profile->view.metric], "bytes",
			  (json_int_t)event->bytes, "allocator",
			  event->allocator ? profile_string(profile, event->allocator) : NULL));
	return members;
}

bool write_flat(FILE *file, const struct document *document, struct error *error)
{
	(void)error;
	const struct profile *profile = document->profile;
	AUTO(stack_pieces_deinit)
	struct stack_pieces stacks = {.catalog = &profile->catalog, .lines = profile->view.lines};
	AUTO_ARRAY memory_event_list events = list_memory_events(profile);
	array_for_each (event, &events) {
		fputc('{', file);
		put_json_inside(file, event_members(profile, event));
		fputc(',', file);
		put_stack(file, &stacks, event->stack);
	}
	return true;
}
