#include "analysis/id_map.h"

#include "base/alloc.h"
#include "base/cleanup.h"

#include <string.h>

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
		.copier = {&profile->view, run, &profile->catalog, .detail = COPY_SETTLED},
		.threads = xcalloc(table_count(&run->threads) + 1, sizeof(thread_id)),
	};
	view_copier_find_processes(&ids->copier);
}

void id_map_deinit(struct id_map *ids)
{
	map_deinit(&ids->processes);
	view_copier_deinit(&ids->copier);
	free(ids->threads);
}

string_id add_command_line(struct profile *profile, const word_list *words)
{
	AUTO_FREE char *line = joined_words(words);
	return words->count ? catalog_add_string(&profile->catalog, line) : 0;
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
	int32_t tid = profile_counts_tasks(profile) ? 0 : source->tid;
	int32_t key[] = {(int32_t)ids->origin, source->pid, tid};
	thread_id id = table_add(&profile->threads, key, sizeof key);
	string_id name = catalog_add_string(
		&profile->catalog, profile_counts_tasks(profile) ? TASKS_NAME : source->name);
	*(struct profile_thread *)table_value(&profile->threads, id) = (struct profile_thread){
		.pid = source->pid,
		.tid = tid,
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
	bool has_stack = view_copier_has_stack(&ids->copier, *stack);
	if (!*known && has_stack)
		*known = view_copier_has_thread(&ids->copier, *thread)
				 ? add_thread(ids, run_thread(ids->run, *thread))
				 : LEFT_OUT;
	bool kept = has_stack && *known != LEFT_OUT;
	*stack = kept ? view_copy_stack(&ids->copier, *thread, *stack) : 0;
	*thread = kept ? *known : 0;
	return kept;
}

bool id_map_activity(struct id_map *ids, struct activity *activity)
{
	if (!id_map_thread_and_stack(ids, &activity->thread, &activity->stack))
		return false;
	activity->syscall = view_copy_string(&ids->copier, activity->syscall);
	activity->waits_on = view_copy_string(&ids->copier, activity->waits_on);
	return true;
}

void id_map_file_digests(struct id_map *ids)
{
	const struct table *digests = &ids->run->file_digests;
	struct profile *profile = ids->profile;
	for (uint32_t row = 1; row <= table_count(digests); row++) {
		const char *text = catalog_string(&ids->run->catalog,
						  *(const string_id *)table_key(digests, row));
		string_id path = interner_find(&profile->catalog.strings, text, strlen(text));
		const struct file_digest *digest = table_value(digests, row);
		struct file_digest *known = table_find(&profile->file_digests, &path, sizeof path);
		/* No file is the source of runs that disagree. */
		if (known && memcmp(known, digest, sizeof *digest) != 0)
			known->size = UINT32_MAX;
		else if (path)
			*(struct file_digest *)table_at(&profile->file_digests, &path,
							sizeof path) = *digest;
	}
}
