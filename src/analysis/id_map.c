#include "analysis/id_map.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#define LEFT_OUT UINT32_MAX

static uint32_t add_origin(struct profile *profile, struct interner *origins, const struct run *run)
{
	struct catalog *catalog = &profile->catalog;
	struct profile_origin origin = {.host = catalog_add_string(catalog, run->host)};
	AUTO_ARRAY ARRAY(string_id) key = {0};
	array_push(&key, origin.host);
	array_for_each (label, &run->labels) {
		struct profile_label ids = {catalog_add_string(catalog, label->key),
					    catalog_add_string(catalog, label->value)};
		array_push(&origin.labels, ids);
		array_push(&key, ids.key);
		array_push(&key, ids.value);
	}
	uint32_t index = interner_add(origins, key.items, key.count * sizeof *key.items) - 1;
	if (index == profile->origins.count)
		array_push(&profile->origins, origin);
	else
		array_deinit(&origin.labels);
	return index;
}

void id_map_init(struct id_map *ids, struct profile *profile, struct interner *origins,
		 const struct run *run, int64_t offset_usec)
{
	*ids = (struct id_map){
		.profile = profile,
		.run = run,
		.start_unix_usec = run->start_unix_usec - offset_usec,
		.origin = add_origin(profile, origins, run),
		.processes = latest_processes(run),
		.paths = {.catalog = &run->catalog},
		.frames = xcalloc(interner_count(&run->catalog.frames) + 1, sizeof(frame_id)),
		.stacks = xcalloc(interner_count(&run->catalog.stacks) + 1, sizeof(stack_id)),
		.threads = xcalloc(table_count(&run->threads) + 1, sizeof(thread_id)),
	};
}

void id_map_deinit(struct id_map *ids)
{
	map_deinit(&ids->processes);
	source_paths_deinit(&ids->paths);
	free(ids->frames);
	free(ids->stacks);
	free(ids->threads);
}

string_id add_command_line(struct profile *profile, const word_list *words)
{
	AUTO_FREE char *line = joined_words(words);
	return words->count ? catalog_add_string(&profile->catalog, line) : 0;
}

string_id id_map_string(struct id_map *ids, string_id id)
{
	const char *text = catalog_string(&ids->run->catalog, id);
	return *text ? catalog_add_string(&ids->profile->catalog, text) : 0;
}

/* The run has ended, so an address in a process is of no further use. */
static void name_generated_code(const struct run *run, struct frame *frame)
{
	struct jit_address code = {frame->pid, frame->address};
	const string_id *name = table_find(&run->late_names, &code, sizeof code);
	if (name) {
		frame->function = *name;
		frame->unnamed = 0;
	}
	if (frame->pid) {
		frame->pid = 0;
		frame->address = 0;
	}
}

frame_id id_map_frame(struct id_map *ids, frame_id id)
{
	if (!ids->frames[id]) {
		struct frame frame = *catalog_frame(&ids->run->catalog, id);
		frame.path = source_path_of(&ids->paths, &frame);
		name_generated_code(ids->run, &frame);
		frame.unnamed = id_map_string(ids, frame.unnamed);
		frame.function = id_map_string(ids, frame.function);
		frame.path = id_map_string(ids, frame.path);
		frame.module = id_map_string(ids, frame.module);
		frame.build_id = id_map_string(ids, frame.build_id);
		frame.language = catalog_add_language(
			&ids->profile->catalog,
			catalog_language(&ids->run->catalog, frame.language)->name);
		ids->frames[id] = catalog_add_frame(&ids->profile->catalog, &frame);
	}
	return ids->frames[id];
}

static stack_id id_map_stack(struct id_map *ids, stack_id id)
{
	if (!ids->stacks[id]) {
		struct stack stack = catalog_stack(&ids->run->catalog, id);
		AUTO_FREE frame_id *frames = xcalloc(stack.depth, sizeof *frames);
		for (uint32_t i = 0; i < stack.depth; i++)
			frames[i] = id_map_frame(ids, stack.frames[i]);
		stack.frames = frames;
		ids->stacks[id] = catalog_add_stack(&ids->profile->catalog, stack);
	}
	return ids->stacks[id];
}

static uint32_t add_process(struct id_map *ids, int32_t pid)
{
	struct profile *profile = ids->profile;
	int32_t key[] = {(int32_t)ids->origin, pid};
	uint32_t row = table_add(&profile->processes, key, sizeof key);
	struct profile_process *process = table_value(&profile->processes, row);
	const struct run_process *latest = map_get(&ids->processes, (uint32_t)pid);
	if (latest) {
		process->command = add_command_line(profile, &latest->command);
		process->cgroup = catalog_add_string(&profile->catalog, latest->cgroup);
	} else if (pid == ids->run->pid) {
		process->command = add_command_line(profile, &ids->run->command);
	}
	return row;
}

static thread_id add_thread(struct id_map *ids, const struct run_thread *source)
{
	struct profile *profile = ids->profile;
	if (!view_has_thread(&profile->view, source))
		return LEFT_OUT;
	int32_t key[] = {(int32_t)ids->origin, source->pid, source->tid};
	thread_id id = table_add(&profile->threads, key, sizeof key);
	string_id name = catalog_add_string(&profile->catalog, source->name);
	*(struct profile_thread *)table_value(&profile->threads, id) = (struct profile_thread){
		.pid = source->pid,
		.tid = source->tid,
		.name = name,
		.process = add_process(ids, source->pid),
		.start_unix_usec = ids->start_unix_usec,
		.origin = ids->origin,
	};
	return id;
}

bool id_map_thread_and_stack(struct id_map *ids, thread_id *thread, stack_id *stack)
{
	thread_id *known = &ids->threads[*thread];
	if (!*known)
		*known = add_thread(ids, run_thread(ids->run, *thread));
	bool kept = *known != LEFT_OUT;
	*thread = kept ? *known : 0;
	*stack = kept ? id_map_stack(ids, *stack) : 0;
	return kept;
}

bool id_map_activity(struct id_map *ids, struct activity *activity)
{
	if (!id_map_thread_and_stack(ids, &activity->thread, &activity->stack))
		return false;
	activity->syscall = id_map_string(ids, activity->syscall);
	return true;
}
