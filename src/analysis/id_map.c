#include "analysis/id_map.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <string.h>

#define LEFT_OUT UINT32_MAX

static uint32_t import_origin(struct profile *profile, struct interner *origins,
			      const struct run *run)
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

void import_init(struct import *import, struct profile *profile, struct interner *origins,
		 const struct run *run, int64_t offset_usec)
{
	*import = (struct import){
		.profile = profile,
		.run = run,
		.start_unix_usec = run->start_unix_usec - offset_usec,
		.origin = import_origin(profile, origins, run),
		.commands = TABLE_OF(const word_list *),
		.frames = xcalloc(interner_count(&run->catalog.frames) + 1, sizeof(frame_id)),
		.stacks = xcalloc(interner_count(&run->catalog.stacks) + 1, sizeof(stack_id)),
		.threads = xcalloc(table_count(&run->threads) + 1, sizeof(thread_id)),
	};
	const word_list **command = table_at(&import->commands, &run->pid, sizeof run->pid);
	*command = &run->command;
	array_for_each (process, &run->processes) {
		command = table_at(&import->commands, &process->pid, sizeof process->pid);
		*command = &process->command;
	}
}

void import_deinit(struct import *import)
{
	table_deinit(&import->commands);
	free(import->frames);
	free(import->stacks);
	free(import->threads);
}

string_id import_command(struct profile *profile, const word_list *words)
{
	AUTO_ARRAY ARRAY(char) line = {0};
	array_for_each (word, words) {
		for (const char *letter = *word; *letter; letter++)
			array_push(&line, *letter);
		array_push(&line, ' ');
	}
	if (!line.count)
		return 0;
	line.items[line.count - 1] = '\0';
	return catalog_add_string(&profile->catalog, line.items);
}

string_id import_string(struct import *import, string_id id)
{
	const char *text = catalog_string(&import->run->catalog, id);
	return *text ? catalog_add_string(&import->profile->catalog, text) : 0;
}

frame_id import_frame(struct import *import, frame_id id)
{
	if (!import->frames[id]) {
		struct frame frame = *catalog_frame(&import->run->catalog, id);
		frame.function = import_string(import, frame.function);
		frame.path = import_string(import, frame.path);
		frame.module = import_string(import, frame.module);
		frame.build_id = import_string(import, frame.build_id);
		frame.language = catalog_add_language(
			&import->profile->catalog,
			catalog_language(&import->run->catalog, frame.language)->name);
		import->frames[id] = catalog_add_frame(&import->profile->catalog, &frame);
	}
	return import->frames[id];
}

static stack_id import_stack(struct import *import, stack_id id)
{
	if (!import->stacks[id]) {
		struct stack stack = catalog_stack(&import->run->catalog, id);
		AUTO_FREE frame_id *frames = xcalloc(stack.depth, sizeof *frames);
		for (uint32_t i = 0; i < stack.depth; i++)
			frames[i] = import_frame(import, stack.frames[i]);
		stack.frames = frames;
		import->stacks[id] = catalog_add_stack(&import->profile->catalog, stack);
	}
	return import->stacks[id];
}

static thread_id import_thread(struct import *import, const struct run_thread *source)
{
	struct profile *profile = import->profile;
	if (!view_has_thread(&profile->view, source))
		return LEFT_OUT;
	int32_t key[] = {(int32_t)import->origin, source->pid, source->tid};
	thread_id id = table_add(&profile->threads, key, sizeof key);
	const word_list **command = table_find(&import->commands, &source->pid, sizeof source->pid);
	*(struct profile_thread *)table_value(&profile->threads, id) = (struct profile_thread){
		.pid = source->pid,
		.tid = source->tid,
		.name = catalog_add_string(&profile->catalog, source->name),
		.command = command ? import_command(profile, *command) : 0,
		.start_unix_usec = import->start_unix_usec,
		.origin = import->origin,
	};
	return id;
}

bool import_thread_and_stack(struct import *import, thread_id *thread, stack_id *stack)
{
	thread_id *known = &import->threads[*thread];
	if (!*known)
		*known = import_thread(import, run_thread(import->run, *thread));
	bool kept = *known != LEFT_OUT;
	*thread = kept ? *known : 0;
	*stack = kept ? import_stack(import, *stack) : 0;
	return kept;
}

bool import_activity(struct import *import, struct activity *activity)
{
	if (!import_thread_and_stack(import, &activity->thread, &activity->stack))
		return false;
	activity->syscall = import_string(import, activity->syscall);
	return true;
}
