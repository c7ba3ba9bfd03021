/* Stacks that belong to no thread: asyncio tasks, goroutines, greenlets. */
#pragma once

#include "runtime/frame.h"

#include <sys/types.h>

/* A task is known by the address of its object, which a later task may get. */
typedef ARRAY(uint64_t) address_list;

/* It belongs to its runtime. */
struct task_listing {
	address_list tasks; /* each once; some may turn out to have ended */
	uint64_t version;   /* rises whenever `tasks` changes */
	/* Up to 8 bytes of each object, which mostly differ after the task has run. */
	size_t sign_offset, sign_size;
};

enum task_search {
	TASKS_QUICK, /* for each of many samples */
	TASKS_ALL,   /* also those that only a search of the whole heap finds */
};

enum task_result {
	TASK_READ,
	TASK_ABSENT, /* it has ended, or is the runtime's own */
	TASK_TORN,   /* it changed while it was read, or is garbage */
};

enum task_state { TASK_WAITING, TASK_READY, TASK_RUNNING };

/* Reused from read to read. Its pointers are valid until the next call of any hook. */
struct task {
	const char *kind;      /* a static string, such as "task" or "goroutine" */
	uint64_t number;       /* the runtime's own id for it; 0 where tasks await each other */
	const char *name;      /* or NULL */
	bool has_default_name; /* which only numbers it */
	enum task_state state;
	const char *wait_reason; /* or NULL */

	struct frame_list frames; /* its own, without those of the task that awaits it */
	/*
	 * Unless 0: the thread, in its own pid namespace, whose native stack is the task's.
	 * `frames` then has only the function that the task started in, which lies between these
	 * addresses of the runtime's image.
	 */
	pid_t inner_tid;
	uint64_t entry_start, entry_end;
	const struct stack_frame *creator; /* where it was started, or NULL */

	uint64_t awaited_by; /* the address of a task, or 0 */
	/*
	 * That task is read later, and may have moved on by then. Unless `awaited_place` is 0, it
	 * is still in the same wait only if that is its `place`.
	 */
	uint64_t place, awaited_place;
	/* It waits only for tasks that name it in `awaited_by`, whose time stands for its own. */
	bool awaits_tasks;
};

/* An event loop that is inside one callback, or one step of a task. */
struct busy_loop {
	pid_t inner_tid;
	uint64_t step; /* differs from one callback to the next */
};

typedef ARRAY(struct busy_loop) busy_loop_list;
