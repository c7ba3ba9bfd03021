#include "record/source/heap_senders.h"

#include "base/cleanup.h"
#include "target/procfs.h"

void heap_senders_init(struct heap_senders *senders, struct process_table *table)
{
	*senders = (struct heap_senders){
		.table = table,
		.part = process_table_add_process_part(table, sizeof(struct heap_sender)),
		.own_namespace = pid_namespace_of(getpid()),
	};
}

void heap_senders_deinit(struct heap_senders *senders)
{
	map_deinit(&senders->by_key);
}

/* Returns 0 for sprof's own namespace. */
static uint32_t foreign_namespace(const struct heap_senders *senders, uint64_t key)
{
	uint32_t namespace = (uint32_t)(key >> 32);
	return namespace == senders->own_namespace ? 0 : namespace;
}

bool heap_senders_is_foreign(const struct heap_senders *senders, uint64_t key)
{
	return foreign_namespace(senders, key) != 0;
}

/* A message can name any pid, so an unknown process must show that it maps the channel. */
static struct process *find_or_add(const struct heap_senders *senders,
				   const struct channel_reader *reader, pid_t pid)
{
	struct process *process = process_table_find(senders->table, pid);
	if (process || pid == getpid())
		return process;
	AUTO_FREE char *maps = procfs_read_maps(pid);
	return maps && reader_is_mapped(reader, maps)
		       ? process_table_add(senders->table, pid, kernel_now())
		       : NULL;
}

void heap_senders_add(struct heap_senders *senders, struct process *process, uint64_t key)
{
	struct heap_sender *sender = heap_sender_of(senders, process);
	map_remove(&senders->by_key, sender->key);
	sender->key = key;
	sender->tids.pid = process->pid;
	map_put(&senders->by_key, key, process);
}

struct process *heap_senders_find_process(struct heap_senders *senders,
					  const struct channel_reader *reader, uint64_t key)
{
	struct process *process = map_get(&senders->by_key, key);
	if (process)
		return process;
	uint32_t namespace = foreign_namespace(senders, key);
	process = find_or_add(senders, reader,
			      namespace ? pid_namespace_find_process(namespace, (pid_t)key)
					: (pid_t)key);
	if (process)
		heap_senders_add(senders, process, key);
	return process;
}

struct thread *heap_senders_find_thread(struct heap_senders *senders, struct process *process,
					pid_t inner_tid)
{
	struct heap_sender *sender = heap_sender_of(senders, process);
	pid_t tid = foreign_namespace(senders, sender->key)
			    ? tid_map_outer_id(&sender->tids, inner_tid)
			    : inner_tid;
	return process_table_add_thread(senders->table, process, tid ? tid : process->pid,
					kernel_now());
}

void heap_senders_remove(struct heap_senders *senders, const struct process *process)
{
	struct heap_sender *sender = heap_sender_of(senders, process);
	map_remove(&senders->by_key, sender->key);
	tid_map_deinit(&sender->tids);
	*sender = (struct heap_sender){0};
}
