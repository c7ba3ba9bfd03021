#include "model/run.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "base/random.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

const char *core_signal_name(int signal)
{
#define NAMED(signal) [signal] = #signal
	static const char *const names[] = {
		NAMED(SIGQUIT), NAMED(SIGILL),	NAMED(SIGTRAP), NAMED(SIGABRT), NAMED(SIGBUS),
		NAMED(SIGFPE),	NAMED(SIGSEGV), NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS),
	};
	return (size_t)signal < COUNT_OF(names) ? names[signal] : NULL;
}

void run_init(struct run *run)
{
	*run = (struct run){
		.late_names = TABLE_OF(string_id),
		.file_digests = TABLE_OF(struct file_digest),
		.threads = TABLE_OF(struct run_thread),
		.ending.exit_code = NO_EXIT_CODE,
	};
}

void run_deinit(struct run *run)
{
	word_list_deinit(&run->command);
	free(run->core.path);
	free(run->host);
	free(run->sprof_version);
	array_for_each (label, &run->labels) {
		free(label->key);
		free(label->value);
	}
	array_deinit(&run->labels);
	catalog_deinit(&run->catalog);
	table_deinit(&run->late_names);
	table_deinit(&run->file_digests);
	for (thread_id id = 1; id <= table_count(&run->threads); id++)
		free(run_thread(run, id)->name);
	table_deinit(&run->threads);
	array_deinit(&run->thread_changes);
	array_for_each (process, &run->processes)
		run_process_deinit(process);
	array_deinit(&run->processes);
	array_deinit(&run->frame_totals);
}

void run_choose_id(struct run *run)
{
	struct random high = random_fresh(), low = random_fresh();
	snprintf(run->id, sizeof run->id, "%016" PRIx64 "%016" PRIx64, random_next(&high),
		 random_next(&low));
}

void run_add_file_digest(struct run *run, string_id path, struct file_digest digest)
{
	if (!table_find(&run->file_digests, &path, sizeof path))
		*(struct file_digest *)table_at(&run->file_digests, &path, sizeof path) = digest;
}

void run_add_late_name(struct run *run, struct jit_address code, string_id function)
{
	string_id *name = table_at(&run->late_names, &code, sizeof code);
	*name = *name ?: function;
}

void run_add_label(struct run *run, const char *key, const char *value)
{
	array_push(&run->labels, (struct label){utf8_repaired(key), utf8_repaired(value)});
}

thread_id run_add_thread(struct run *run, int32_t pid, int32_t tid, const char *name)
{
	int32_t key[] = {pid, tid};
	thread_id id = table_add(&run->threads, key, sizeof key);
	struct run_thread *thread = table_value(&run->threads, id);
	if (thread->name && !name)
		return id;

	AUTO_FREE char *valid = utf8_repaired(name ? name : "");
	if (!thread->name || strcmp(thread->name, valid) != 0) {
		free(thread->name);
		*thread = (struct run_thread){pid, tid, TAKE(valid)};
		array_push(&run->thread_changes, id);
	}
	return id;
}

thread_id run_find_thread(const struct run *run, int32_t pid, int32_t tid)
{
	int32_t key[] = {pid, tid};
	return interner_find(&run->threads.keys, key, sizeof key);
}

const struct run_thread *run_thread(const struct run *run, thread_id id)
{
	return table_value(&run->threads, id);
}

void run_add_process(struct run *run, const struct run_process *process)
{
	array_push(&run->processes, run_process_copy(process));
	run->processes_added++;
}

struct map latest_processes(const struct run *run)
{
	struct map latest = {0};
	array_for_each (process, &run->processes)
		map_put(&latest, (uint32_t)process->pid, process);
	return latest;
}

void run_drop_replaced_processes(struct run *run)
{
	AUTO(map_deinit) struct map latest = latest_processes(run);
	size_t kept = 0;
	array_for_each (process, &run->processes) {
		if (map_get(&latest, (uint32_t)process->pid) == process)
			run->processes.items[kept++] = *process;
		else
			run_process_deinit(process);
	}
	run->processes.count = kept;
}

struct run_process run_process_copy(const struct run_process *process)
{
	struct run_process copy = {.pid = process->pid,
				   .parent_pid = process->parent_pid,
				   .start_unix_usec = process->start_unix_usec};
	word_list_add_all(&copy.command, &process->command);
	copy.cgroup = process->cgroup ? utf8_repaired(process->cgroup) : NULL;
	return copy;
}

void run_process_deinit(struct run_process *process)
{
	word_list_deinit(&process->command);
	free(TAKE(process->cgroup));
}
