/* Matches the senders of heap messages with the processes and threads in the process table. */
#pragma once

#include "heap/channel_reader.h"
#include "record/process/table.h"
#include "target/pid_namespace.h"

/* What is known of one process's shim. Each field is 0 until then. */
struct heap_sender {
	uint64_t key; /* see process_key */
	struct tid_map tids;
	struct channel_reader *reader;
	uint64_t hooks; /* the address of its table */
};

struct heap_senders {
	struct process_table *table;
	struct process_part part;
	uint32_t own_namespace;
	struct map by_key; /* the processes that have sent something */
};

void heap_senders_init(struct heap_senders *senders, struct process_table *table);
void heap_senders_deinit(struct heap_senders *senders);

static inline struct heap_sender *heap_sender_of(const struct heap_senders *senders,
						 const struct process *process)
{
	return process_part(process, senders->part);
}

void heap_senders_add(struct heap_senders *senders, struct process *process, uint64_t key);
/* Adds it to the table if need be. Returns NULL for one that is gone, or is not recorded. */
struct process *heap_senders_find_process(struct heap_senders *senders,
					  const struct channel_reader *reader, uint64_t key);
/* Adds it to the table if need be. It may have ended since it sent its message. */
struct thread *heap_senders_find_thread(struct heap_senders *senders, struct process *process,
					pid_t inner_tid);
bool heap_senders_is_foreign(const struct heap_senders *senders, uint64_t key);
void heap_senders_remove(struct heap_senders *senders, const struct process *process);
