#include "record/heap_processes.h"

#include "base/alloc.h"
#include "base/cleanup.h"
#include "record/census.h"
#include "target/pid_namespace.h"
#include "target/procfs.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

static uint32_t namespace_of(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/ns/pid", pid);
	struct stat status;
	return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

void heap_processes_init(struct heap_processes *all, struct sampler *sampler,
			 struct collector *collector, struct heap_log *log)
{
	*all = (struct heap_processes){.sampler = sampler,
				       .collector = collector,
				       .log = log,
				       .own_namespace = namespace_of(getpid())};
}

static void destroy_entry(struct heap_process *entry)
{
	heap_ledger_deinit(&entry->ledger);
	map_deinit(&entry->tids);
	free(entry);
}

void heap_processes_deinit(struct heap_processes *all)
{
	map_for_each (slot, &all->by_pid)
		destroy_entry(slot->value);
	map_deinit(&all->by_pid);
	map_deinit(&all->by_key);
}

struct heap_process *heap_processes_add(struct heap_processes *all, struct process *process)
{
	struct heap_process *entry = map_get(&all->by_pid, (uint64_t)process->pid);
	if (!entry) {
		entry = xcalloc(1, sizeof *entry);
		*entry = (struct heap_process){.process = process, .ledger.log = all->log};
		map_put(&all->by_pid, (uint64_t)process->pid, entry);
	}
	return entry;
}

void heap_processes_remove(struct heap_processes *all, struct heap_process *entry)
{
	if (entry->key)
		collector_forget_process(all->collector, entry->key);
	map_remove(&all->by_key, entry->key);
	map_remove(&all->by_pid, (uint64_t)entry->process->pid);
	destroy_entry(entry);
}

static bool is_foreign(const struct heap_processes *all, uint64_t key)
{
	return key >> 32 && key >> 32 != all->own_namespace;
}

/* Searches a folder of tasks for the one that a process in another namespace means; or 0. */
static pid_t find_outer_id(const char *folder, uint64_t key, pid_t inner_id)
{
	DIR *tasks = opendir(folder);
	if (!tasks)
		return 0;
	pid_t found = 0;
	for (struct dirent *entry; !found && (entry = readdir(tasks));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
		if (id > 0 && namespace_of(id) == key >> 32 &&
		    pid_namespace_inner_id(id) == inner_id)
			found = id;
	}
	closedir(tasks);
	return found;
}

/* A message can name any pid, so a stranger must show that it shares the channel. */
static struct process *adopt(const struct heap_processes *all, pid_t pid)
{
	struct process *process = census_find_process(all->sampler, pid);
	if (process || pid == getpid())
		return process;
	AUTO_FREE char *maps = procfs_read(NULL, "%d/maps", pid);
	return maps && collector_is_mapped(all->collector, maps) ? census_process(all->sampler, pid)
								 : NULL;
}

struct heap_process *heap_processes_find_sender(struct heap_processes *all, uint64_t key)
{
	struct heap_process *entry = map_get(&all->by_key, key);
	if (entry)
		return entry;
	pid_t pid = is_foreign(all, key) ? find_outer_id("/proc", key, (pid_t)key) : (pid_t)key;
	struct process *process = adopt(all, pid);
	if (!process)
		return NULL;
	entry = heap_processes_add(all, process);
	map_remove(&all->by_key, entry->key);
	entry->key = key;
	map_put(&all->by_key, key, entry);
	return entry;
}

static pid_t outer_tid(struct heap_process *sender, pid_t inner_tid)
{
	pid_t tid = (pid_t)(intptr_t)map_get(&sender->tids, (uint64_t)inner_tid);
	if (tid)
		return tid;
	AUTO_FREE char *folder = xasprintf("/proc/%d/task", sender->process->pid);
	tid = find_outer_id(folder, sender->key, inner_tid);
	if (!tid)
		return sender->process->pid;
	map_put(&sender->tids, (uint64_t)inner_tid, (void *)(intptr_t)tid);
	return tid;
}

struct thread *heap_processes_find_thread(struct heap_processes *all, struct heap_process *sender,
					  pid_t inner_tid)
{
	pid_t tid = is_foreign(all, sender->key) ? outer_tid(sender, inner_tid) : inner_tid;
	return census_thread(all->sampler, sender->process, tid);
}

bool heap_processes_lacks_shim(const struct heap_processes *all, pid_t pid)
{
	/* The list ends early, before the stack, if the process exits while it is read. */
	AUTO_FREE char *maps = procfs_read(NULL, "%d/maps", pid);
	return maps && strstr(maps, "[stack]") && !collector_is_mapped(all->collector, maps);
}
