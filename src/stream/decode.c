#include "stream/decode.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <inttypes.h>

void decoder_init(struct decoder *decoder)
{
	*decoder = (struct decoder){.usual_language = LANGUAGE_UNKNOWN};
	run_init(&decoder->run);
}

void decoder_deinit(struct decoder *decoder)
{
	run_deinit(&decoder->run);
	window_deinit(&decoder->window);
	map_deinit(&decoder->strings);
	map_deinit(&decoder->frames);
	map_deinit(&decoder->stacks);
	array_deinit(&decoder->stack_frames);
	array_deinit(&decoder->name_sizes);
	map_deinit(&decoder->live_allocations);
}

/* A map cannot hold NULL, so each catalog id is stored plus one. */
static void define(struct map *ids, struct fields *fields, const char *key, uint32_t meaning)
{
	int64_t id = need_number(fields, key);
	void *known = map_get(ids, (uint64_t)id), *value = (void *)((uintptr_t)meaning + 1);
	if (known && known != value)
		fields_fail(fields, "%s %" PRId64 " is defined again with another meaning", key,
			    id);
	map_put(ids, (uint64_t)id, value);
}

static uint32_t resolve(const struct map *ids, struct fields *fields, const char *key, int64_t id)
{
	uintptr_t known = (uintptr_t)map_get(ids, (uint64_t)id);
	if (!known)
		fields_fail(fields, "undefined id %" PRId64 " in \"%s\"", id, key);
	return known ? (uint32_t)(known - 1) : 0;
}

uint32_t need_id(const struct map *ids, struct fields *fields, const char *key)
{
	return resolve(ids, fields, key, need_number(fields, key));
}

uint32_t get_id(const struct map *ids, struct fields *fields, const char *key)
{
	int64_t id = get_number(fields, key, -1);
	return id < 0 ? 0 : resolve(ids, fields, key, id);
}

string_id decoder_add_string(struct decoder *decoder, const char *text)
{
	return text && *text ? catalog_add_string(&decoder->run.catalog, text) : 0;
}

static char *get_copy(struct fields *fields, const char *key)
{
	const char *text = get_text(fields, key);
	return text ? xstrdup(text) : NULL;
}

static void get_command(struct fields *fields, word_list *command)
{
	size_t index;
	json_t *word, *words = get_typed(fields, "command", JSON_ARRAY);
	json_array_foreach (words, index, word) {
		if (json_is_string(word))
			word_list_add(command, json_string_value(word));
		else
			fields_fail(fields, "\"command\" must hold strings");
	}
}

static void get_labels(struct fields *fields, struct run *run)
{
	const char *key;
	json_t *value, *labels = get_typed(fields, "labels", JSON_OBJECT);
	json_object_foreach (labels, key, value) {
		if (json_is_string(value))
			run_add_label(run, key, json_string_value(value));
		else
			fields_fail(fields, "\"labels\" must hold strings");
	}
}

static void get_core(struct fields *fields, struct core_origin *core)
{
	json_t *meta = fields->object, *object = get_typed(fields, "core", JSON_OBJECT);
	if (!object)
		return;
	fields->object = object;
	*core = (struct core_origin){
		.path = xstrdup(need_text(fields, "path")),
		.signal = get_int32(fields, "signal", 0),
		.tid = get_int32(fields, "tid", 0),
		.has_fault_address = get_text(fields, "fault_address") != NULL,
		.fault_address = get_address(fields, "fault_address"),
	};
	fields->object = meta;
}

void decode_meta(struct decoder *decoder, struct fields *fields)
{
	struct run *run = &decoder->run;
	const char *interval = "sample_interval_usec";
	run->interval_usec = checked_number(
		fields, interval, json_object_get(fields->object, interval), 1, MAX_NUMBER);
	run->heap_interval_bytes = get_number(fields, "heap_interval_bytes", 0);
	run->memory_interval_usec = get_number(fields, "memory_interval_usec", 0);
	run->start_unix_usec = get_number(fields, "start_unix_usec", 0);
	run->pid = get_int32(fields, "pid", 0);
	run->host = get_copy(fields, "host");
	run->sprof_version = get_copy(fields, "sprof_version");
	run->tracks_pages = get_flag(fields, "pages");
	run->samples_tasks = get_flag(fields, "tasks");
	get_core(fields, &run->core);
	get_command(fields, &run->command);
	get_labels(fields, run);
}

void decode_stats(struct decoder *decoder, struct fields *fields)
{
	for (int kind = 0; kind < STAT_COUNT; kind++)
		decoder->run.stats.totals[kind] = (uint64_t)get_number(fields, stat_words[kind], 0);
}

void decode_ending(struct decoder *decoder, struct fields *fields)
{
	struct run_ending *ending = &decoder->run.ending;
	string_id reason = decoder_add_string(decoder, get_text(fields, "reason"));
	ending->reason = reason ? catalog_string(&decoder->run.catalog, reason) : "unknown";
	ending->samples_total = 0;
	need_summed(fields, "samples_total", &ending->samples_total, most_samples(decoder));
	ending->duration_usec = get_number(fields, "duration_usec", ending->duration_usec);
	ending->exit_code = get_int32(fields, "exit_code", NO_EXIT_CODE);
	ending->signal = get_int32(fields, "signal", 0);
}

void decode_string(struct decoder *decoder, struct fields *fields)
{
	define(&decoder->strings, fields, "str_id",
	       decoder_add_string(decoder, need_text(fields, "value")));
}

static language_id get_language(struct decoder *decoder, struct fields *fields)
{
	language_id id = catalog_add_language(&decoder->run.catalog, get_text(fields, "lang"));
	return id == LANGUAGE_UNKNOWN ? decoder->usual_language : id;
}

static size_t string_size(const struct catalog *catalog, string_id id)
{
	return id ? interner_get(&catalog->strings, id)->size : 0;
}

/* Formats spell out the names of each frame, so a few long ones could fill the memory. */
static frame_id add_frame(struct decoder *decoder, struct fields *fields, const struct frame *frame)
{
	struct catalog *catalog = &decoder->run.catalog;
	frame_id id = catalog_add_frame(catalog, frame);
	if (id < decoder->name_sizes.count)
		return id;
	size_t size = string_size(catalog, frame->function) + string_size(catalog, frame->path) +
		      string_size(catalog, frame->module) + string_size(catalog, frame->arguments) +
		      string_size(catalog, frame->locals);
	array_extend(&decoder->name_sizes, (size_t)id + 1);
	decoder->name_sizes.items[id] = (uint32_t)size;
	decoder->all_name_sizes += size;
	if (decoder->all_name_sizes > MAX_NAMES_BYTES + (uint64_t)id * NAME_BYTES_OF_EACH_FRAME)
		fields_exceed(
			fields,
			"the names of the frames add up to more than %d MiB and %d KiB for each",
			MAX_NAMES_BYTES >> 20, NAME_BYTES_OF_EACH_FRAME >> 10);
	return id;
}

void decode_frame(struct decoder *decoder, struct fields *fields)
{
	struct frame frame = {
		.function = need_id(&decoder->strings, fields, "func_str_id"),
		.path = get_id(&decoder->strings, fields, "path_str_id"),
		.module = get_id(&decoder->strings, fields, "module_str_id"),
		.build_id = get_id(&decoder->strings, fields, "build_id_str_id"),
		.line = get_int32(fields, "line", 0),
		.end_line = get_int32(fields, "end_line", 0),
		.column = get_int32(fields, "col", NO_COLUMN),
		.end_column = get_int32(fields, "end_col", NO_COLUMN),
		.language = get_language(decoder, fields),
		.inlined = get_flag(fields, "inlined"),
		.arguments = get_id(&decoder->strings, fields, "arguments_str_id"),
		.locals = get_id(&decoder->strings, fields, "locals_str_id"),
		.unnamed = get_id(&decoder->strings, fields, "unnamed_str_id"),
		.code_address = get_address(fields, "code_address"),
		.code_offset = get_address(fields, "code_offset"),
	};
	define(&decoder->frames, fields, "frame_id", add_frame(decoder, fields, &frame));
}

void decode_late_name(struct decoder *decoder, struct fields *fields)
{
	struct jit_address code = {need_int32(fields, "pid"), need_address(fields, "address")};
	string_id function = need_id(&decoder->strings, fields, "func_str_id");
	if (!fields->failed)
		run_add_late_name(&decoder->run, code, function);
}

void decode_file_digest(struct decoder *decoder, struct fields *fields)
{
	string_id path = need_id(&decoder->strings, fields, "path_str_id");
	struct file_digest digest = {need_uint32(fields, "size"), need_uint32(fields, "crc32")};
	run_add_file_digest(&decoder->run, path, digest);
}

/* There is one for each frame without a name. */
static void add_addresses(struct decoder *decoder, struct fields *fields, size_t depth)
{
	struct catalog *catalog = &decoder->run.catalog;
	const json_t *addresses = get_typed(fields, "addresses", JSON_ARRAY);
	size_t used = 0;
	for (size_t i = 0; addresses && !fields->failed && i < depth; i++) {
		struct frame frame = *catalog_frame(catalog, decoder->stack_frames.items[i]);
		if (!frame.unnamed)
			continue;
		const char *text = json_string_value(json_array_get(addresses, used++));
		frame.address = parse_address(fields, "addresses", text ?: "");
		frame.pid = frame.language == LANGUAGE_JIT ? get_int32(fields, "pid", 0) : 0;
		decoder->stack_frames.items[i] = add_frame(decoder, fields, &frame);
	}
	if (used != json_array_size(addresses))
		fields_fail(fields, "\"addresses\" must have one for each frame without a name");
}

static void check_stack_size(const struct decoder *decoder, struct fields *fields, size_t depth)
{
	uint64_t size = 0;
	for (size_t i = 0; i < depth && !fields->failed; i++)
		size += decoder->name_sizes.items[decoder->stack_frames.items[i]];
	if (size > MAX_NAMES_BYTES)
		fields_exceed(fields, "the names in a stack add up to more than %d MiB",
			      MAX_NAMES_BYTES >> 20);
}

void decode_stack(struct decoder *decoder, struct fields *fields)
{
	const json_t *ids = need_array(fields, "frame_ids");
	size_t depth = json_array_size(ids);
	if (depth == 0) {
		fields_fail(fields, "\"frame_ids\" is empty");
		return;
	}
	array_extend(&decoder->stack_frames, depth);
	for (size_t i = 0; i < depth; i++) {
		int64_t id =
			checked_number(fields, "frame_ids", json_array_get(ids, i), 0, MAX_NUMBER);
		decoder->stack_frames.items[i] = resolve(&decoder->frames, fields, "frame_ids", id);
	}
	check_stack_size(decoder, fields, depth);
	add_addresses(decoder, fields, depth);
	struct stack stack = {decoder->stack_frames.items, (uint32_t)depth,
			      get_flag(fields, "truncated")};
	define(&decoder->stacks, fields, "stack_id",
	       catalog_add_stack(&decoder->run.catalog, stack));
}

thread_id need_thread(struct decoder *decoder, struct fields *fields, const char *name)
{
	int32_t pid = need_int32(fields, "pid");
	return run_add_thread(&decoder->run, pid, need_int32(fields, "tid"), name);
}

void decode_thread(struct decoder *decoder, struct fields *fields)
{
	need_thread(decoder, fields, get_text(fields, "name"));
}

void decode_process(struct decoder *decoder, struct fields *fields)
{
	AUTO(run_process_deinit) struct run_process process = {.pid = need_int32(fields, "pid")};
	process.parent_pid = get_int32(fields, "parent_pid", 0);
	process.cgroup = get_copy(fields, "cgroup");
	get_command(fields, &process.command);
	run_add_process(&decoder->run, &process);
}

void decode_frame_total(struct decoder *decoder, struct fields *fields)
{
	uint64_t cumulative = 0;
	struct frame_total total = {
		.frame = need_id(&decoder->frames, fields, "frame_id"),
		.self = need_summed(fields, "self", &decoder->self_samples, most_samples(decoder)),
		.cumulative = need_summed(fields, "cumulative", &cumulative, most_samples(decoder)),
	};
	if (decoder->samples == 0)
		array_push(&decoder->run.frame_totals, total);
}
