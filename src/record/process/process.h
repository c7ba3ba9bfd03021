/*
 * A process that is being recorded, and its threads. Only this folder writes these structs.
 * Another module keeps its own state in a part, which is allocated with each of them.
 */
#pragma once

#include "record/writer/batch.h"
#include "runtime/runtime_set.h"
#include "target/cgroup.h"
#include "target/thread_files.h"

/* Written by thread_name.c. */
struct thread_name {
	char *text;
	bool from_runtime;
	int64_t age_from_nsec;
	int64_t due_nsec;
};

struct thread {
	struct process *process;
	struct thread_files files;
	struct thread_name name;
	bool is_gone; /* it is removed at the next prune */
	bool is_idle; /* it is in its process's list of idle threads */
	bool is_old;  /* it counts only from when it was found */
	bool is_defined;
};

typedef ARRAY(struct thread *) thread_list;

/* What an exec replaces. Written by program.c. */
struct program {
	word_list command; /* written by title.c */
	uint64_t execs;
	struct address_space *space;  /* NULL until a program is identified */
	struct runtime_set *runtimes; /* NULL also if nothing of them is wanted */
	uint64_t entry; /* an address in the main program's code, or 0 if that is not known */
	uint64_t cookie_address;
	uint64_t cookie[2];
	const char *unreadable; /* why it has no stacks, as a marker frame; or NULL */
	bool was_read;		/* since its mappings were refreshed */
};

/* Written by title.c. */
struct process_title {
	struct process_cgroups cgroups;
	int64_t start_unix_usec; /* or 0 */
	int64_t age_from_nsec;
	int64_t due_nsec;
};

typedef ARRAY(struct process *) process_list;

/* The lists that a process is in. */
enum process_place { IN_TABLE, BY_ACTIVITY, AMONG_SIBLINGS, PROCESS_PLACES };

struct process {
	pid_t pid;
	pid_t parent_pid;	/* as first seen */
	struct process *parent; /* that will collect it; NULL unless that is recorded too */
	process_list children;
	size_t indexes[PROCESS_PLACES];
	bool has_other_children; /* which are not recorded */
	bool is_matched;	 /* it is recorded only as long as a selector matches it */
	bool is_dropped;
	bool is_idle;
	bool is_defined;

	thread_list active;
	thread_list idle; /* not polled at every tick; in the order in which they became idle */
	bool has_cpu_clock;
	clockid_t cpu_clock;
	struct program program;
	struct process_title title;
};

/* Where a module's state lies in each thread or each process. It starts as all zeros. */
struct thread_part {
	size_t offset;
};

struct process_part {
	size_t offset;
};

static inline void *thread_part(const struct thread *thread, struct thread_part part)
{
	return (char *)thread + part.offset;
}

static inline void *process_part(const struct process *process, struct process_part part)
{
	return (char *)process + part.offset;
}

static inline struct thread_key thread_key(const struct thread *thread)
{
	return (struct thread_key){thread->files.pid, thread->files.tid};
}

/* Each of these reads marks the thread if it is gone. */
bool thread_read_schedstat(struct thread *thread, struct schedstat *schedstat);
enum thread_state thread_read_call(struct thread *thread, struct blocked_call *call);
enum thread_state thread_read_state(struct thread *thread);

static inline size_t process_thread_count(const struct process *process)
{
	return process->active.count + process->idle.count;
}

/* Counts through the active threads, and then the idle ones. */
static inline struct thread *process_thread(const struct process *process, size_t index)
{
	return index < process->active.count ? process->active.items[index]
					     : process->idle.items[index - process->active.count];
}

/* A thread that is not known to be gone, or NULL. */
struct thread *process_any_thread(const struct process *process);
/* These take the thread's index in the list that it leaves. */
void process_make_idle(struct process *process, size_t active_index);
void process_make_active(struct process *process, size_t idle_index);

/* The CPU time of all its threads, ended ones too; or -1. It can be read from a zombie. */
int64_t process_read_cpu_nsec(const struct process *process);

enum process_life {
	LIFE_ALIVE,
	LIFE_HIDDEN, /* it exists, but /proc does not show it */
	LIFE_ENDED,  /* all of it has exited, even if its parent has not collected it */
};

enum process_life process_read_life(pid_t pid);
