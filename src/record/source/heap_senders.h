/* Matches the senders of heap messages with the processes and threads in the process table. */
#pragma once

#include "heap/collector.h"
#include "record/process/table.h"
#include "target/pid_namespace.h"

struct heap_senders {
	struct process_table *table;
	struct collector *collector;
	struct process_part part;
	uint32_t own_namespace;
	struct map by_key; /* the processes that have sent something */
};

void heap_senders_init(struct heap_senders *senders, struct process_table *table,
		       struct collector *collector);
void heap_senders_deinit(struct heap_senders *senders);

/* Adds it to the table if need be. Returns NULL for one that is gone, or is not recorded. */
struct process *heap_senders_find_process(struct heap_senders *senders, uint64_t key);
/* Adds it to the table if need be. It may have ended since it sent its message. */
struct thread *heap_senders_find_thread(struct heap_senders *senders, struct process *process,
					pid_t inner_tid);
bool heap_senders_is_foreign(const struct heap_senders *senders, uint64_t key);
/* The key by which the process's shim names it; 0 before its first message. */
uint64_t heap_senders_key(const struct heap_senders *senders, const struct process *process);
void heap_senders_remove(struct heap_senders *senders, const struct process *process);

/* Whether the process is sure not to have joined the channel. */
bool heap_senders_lacks_shim(const struct heap_senders *senders, const struct process *process);
