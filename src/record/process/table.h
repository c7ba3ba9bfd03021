/*
 * The process table: adds and removes the processes and threads that are recorded. It calls no
 * other part of the recorder, but queues an event for each change.
 */
#pragma once

#include "record/process/program.h"

enum process_event_kind {
	PROCESS_ADDED,
	THREAD_ADDED,
	THREAD_REMOVED,
	PROCESS_ENDED, /* it stays in the table until the next event */
	PROCESS_REMOVED,
};

/* What was removed is freed when the next event is taken. */
struct process_event {
	enum process_event_kind kind;
	struct process *process;
	struct thread *thread;

	/* For what was added. */
	bool is_new;		    /* it began during the recording */
	struct schedstat schedstat; /* as it was found; of a process, only the CPU time */
};

struct process_table {
	struct program_context programs;
	ARRAY(struct process *) processes;
	struct map threads; /* by tid */

	struct fd_budget fds;
	size_t thread_size; /* these two with all parts */
	size_t process_size;
	bool has_started; /* what is added from now on is new */
	ARRAY(struct process_event) events;
	size_t events_taken;
};

/* Sets the variable `thread` to each in turn. A `break` leaves only that thread's process. */
#define for_each_thread(thread, table)                                                             \
	array_for_each (owner, &(table)->processes)                                                \
		for (size_t index = 0; index < process_thread_count(*owner) &&                     \
				       ((thread) = process_thread(*owner, index));                 \
		     index++)

/* It grows the table of descriptors, so call it before threads are started. */
void process_table_init(struct process_table *table, struct program_context programs);
/* Remove everything and take the events first. */
void process_table_deinit(struct process_table *table);

/* Only while the table is empty. */
struct thread_part process_table_add_thread_part(struct process_table *table, size_t size);
struct process_part process_table_add_process_part(struct process_table *table, size_t size);
/* What is added from now on began during the recording. */
void process_table_start(struct process_table *table);

struct process *process_table_find(const struct process_table *table, pid_t pid);
struct thread *process_table_find_thread(const struct process_table *table, pid_t tid);
/* Finds or adds it, with all its threads. Returns NULL if it is gone. */
struct process *process_table_add(struct process_table *table, pid_t pid);
/* Finds or adds it. One that has already ended is added as gone. */
struct thread *process_table_add_thread(struct process_table *table, struct process *process,
					pid_t tid);
/* Lists the process's threads in /proc, unless the table has as many as the kernel. */
void process_table_recount(struct process_table *table, struct process *process);

/*
 * Removes the threads that are gone, and ends the processes that have none left. Fails the
 * recording if sprof has been too short of descriptors or memory to tell.
 */
void process_table_prune(struct process_table *table);
void process_table_remove_all(struct process_table *table);
/* Returns false if there is none. Handling an event may add to the table. */
bool process_table_next_event(struct process_table *table, struct process_event *event);

/* Defines every process and thread again, so that a new run can be read alone. */
void process_table_restate(struct process_table *table);
