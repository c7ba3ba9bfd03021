/*
 * The process table: adds and removes the processes and threads that are recorded. It calls no
 * source and no accounting, but queues an event for each change.
 */
#pragma once

#include "record/process/program.h"

enum process_event_kind {
	PROCESS_ADDED,
	THREAD_ADDED,
	THREAD_REMOVED,
	PROCESS_ENDED, /* or was dropped; it stays in the table until the next event */
	PROCESS_REMOVED,
};

/* What was removed is freed when the next event is taken. */
struct process_event {
	enum process_event_kind kind;
	struct process *process;
	struct thread *thread;

	/* For what was added. */
	int64_t born_nsec;	    /* or 0 if it counts only from now */
	struct schedstat schedstat; /* as it was found; of a process, only the CPU time */
};

enum { REMEMBERED_ENDS = 4096 };

struct ended_thread {
	pid_t tid;
	int64_t nsec;
};

struct process_table {
	struct program_context programs;
	process_list processes;
	process_list active;
	process_list idle; /* whose threads are not polled */
	struct map by_pid;
	struct map threads; /* by tid */

	struct fd_budget fds;
	size_t thread_size; /* these two with all parts */
	size_t process_size;
	bool has_started;
	bool defines_lazily;
	struct ended_thread ended[REMEMBERED_ENDS]; /* each at its id modulo the size */
	ARRAY(struct process_event) events;
	size_t events_taken;
};

/* Sets the variable `thread` to each in turn. A `break` leaves only that thread's process. */
#define for_each_thread(thread, table)                                                             \
	array_for_each (owner, &(table)->processes)                                                \
		for (size_t index = 0; index < process_thread_count(*owner) &&                     \
				       ((thread) = process_thread(*owner, index));                 \
		     index++)

/*
 * It grows the table of descriptors, so call it before threads are started. If it `defines_lazily`,
 * what is added after the start is defined only on request.
 */
void process_table_init(struct process_table *table, struct program_context programs,
			bool defines_lazily);
/* Remove everything and take the events first. */
void process_table_deinit(struct process_table *table);

/* Only while the table is empty. */
struct thread_part process_table_add_thread_part(struct process_table *table, size_t size);
struct process_part process_table_add_process_part(struct process_table *table, size_t size);
/* A thread that turns up from now on began during the recording. */
void process_table_start(struct process_table *table);

struct process *process_table_find(const struct process_table *table, pid_t pid);
struct thread *process_table_find_thread(const struct process_table *table, pid_t tid);
/* Whether the thread is in the table, or has only just left it. A leader may still be a zombie. */
bool process_table_has_seen(const struct process_table *table, pid_t tid, int64_t now_nsec);

/* In each of these, a `born_nsec` of 0 has it counted only from now. */

/* Finds or adds it, with all its threads. Returns NULL if it is gone. */
struct process *process_table_add(struct process_table *table, pid_t pid, int64_t born_nsec);
/* The same for one that is recorded only as long as a selector matches it. */
void process_table_add_match(struct process_table *table, pid_t pid, int64_t born_nsec);
/*
 * Adds a copy of its parent, with one thread, even if it is gone already. Without the `name` that
 * it was born with, it may have called exec since.
 */
struct process *process_table_add_fork(struct process_table *table, pid_t pid,
				       struct process *parent, const char *name, bool is_matched,
				       int64_t born_nsec);
/* Finds or adds it. One that has already ended is added as gone. */
struct thread *process_table_add_thread(struct process_table *table, struct process *process,
					pid_t tid, int64_t born_nsec);
/* For children that may have been added before their parents. */
void process_table_link_parents(struct process_table *table, bool follows_children);
/* Accepts NULL. */
void process_table_note_other_child(struct process *parent);

/* An idle process keeps no descriptors. A new thread makes its process active. */
void process_table_make_idle(struct process_table *table, struct process *process);
void process_table_make_active(struct process_table *table, struct process *process);
/* Has the next prune end the recording of a process that lives on. */
void process_table_drop(struct process_table *table, struct process *process);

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

/* These do nothing if it is defined already. */
void process_table_define(struct process_table *table, struct process *process);
void process_table_define_thread(struct process_table *table, struct thread *thread);
/* Defines every process and thread again, so that a new run can be read alone. */
void process_table_restate(struct process_table *table);
