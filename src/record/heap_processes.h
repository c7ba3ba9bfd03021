/* Matches the senders of heap messages with the sampler's processes and threads. */
#pragma once

#include "heap/collector.h"
#include "record/heap_ledger.h"
#include "record/sampler.h"

struct heap_process {
	struct process *process;
	uint64_t key; /* as its shim gives it; 0 before its first message */
	struct heap_ledger ledger;
	struct map tids; /* in another pid namespace: our tids by its own */

	uint64_t execs_when_held;    /* process->execs at the latest sample that it waited for */
	uint64_t execs_checked;	     /* one more than process->execs, once that is checked */
	int64_t shimless_since_nsec; /* 0 if it has the shim, as far as is known */
};

struct heap_processes {
	struct sampler *sampler;
	struct collector *collector;
	struct heap_log *log;
	uint32_t own_namespace;
	struct map by_pid;
	struct map by_key;
};

void heap_processes_init(struct heap_processes *all, struct sampler *sampler,
			 struct collector *collector, struct heap_log *log);
void heap_processes_deinit(struct heap_processes *all);

/* Finds or adds it. */
struct heap_process *heap_processes_add(struct heap_processes *all, struct process *process);
void heap_processes_remove(struct heap_processes *all, struct heap_process *entry);

/* Returns NULL for a process that is gone, or is none of ours. */
struct heap_process *heap_processes_find_sender(struct heap_processes *all, uint64_t key);
/* The thread may have ended since it sent its message. */
struct thread *heap_processes_find_thread(struct heap_processes *all, struct heap_process *sender,
					  pid_t inner_tid);

/* Whether the process is sure not to have joined the channel. */
bool heap_processes_lacks_shim(const struct heap_processes *all, pid_t pid);
