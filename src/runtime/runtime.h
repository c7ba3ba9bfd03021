/*
 * The interface that each language implements, in a folder of its own with one row in table.c.
 * There are three stages: probe a file, attach to a process that maps it, and read its threads.
 * One thread at a time calls a runtime's hooks. That is the sampling thread, except that another
 * may call `copy`, `take_registers` and `decode` of a runtime that has started.
 */
#pragma once

#include "image/image.h"
#include "model/diagnostics.h"
#include "runtime/lock.h"
#include "runtime/task.h"
#include "target/memory.h"
#include "target/object_allocators.h"
#include "unwind/cursor.h"

struct dispatch_table;

enum attach_result {
	ATTACH_DONE,
	ATTACH_UNSUPPORTED, /* the hook has told the user why */
	ATTACH_RETRY,	    /* the process could not be read just now */
};

enum copy_result {
	COPY_NO_FRAMES, /* the thread runs none of the runtime's code */
	COPY_TAKEN,
	COPY_TORN, /* the stack changed while it was read */
};

enum naming_result {
	NAMING_NO_FRAMES, /* the walk met none of the runtime's */
	NAMING_DONE,
	NAMING_STALE, /* it went by what the runtime has since changed, and should be made again */
};

enum gil_state {
	GIL_UNKNOWN, /* there is no runtime with a global lock, or none yet */
	GIL_NONE,    /* the runtime is running without its lock */
	GIL_PRESENT,
};

/* One runtime in one process. The language writes `state` and only reads the rest. */
struct runtime {
	const struct runtime_ops *ops;
	pid_t pid;
	struct image *image;
	uint64_t bias;
	const struct memory *memory;
	struct diagnostics *diagnostics;
	bool mixed; /* its frames will be merged with native ones, so they need anchors */
	bool reads_locals;
	/* A thread's id in its own pid namespace. */
	pid_t (*inner_id)(pid_t tid);
	void *state;
};

/* Thread ids are those of sprof's pid namespace, except where a hook says otherwise. */
struct runtime_ops {
	const char *language; /* of the frames that it gives threads, or NULL */
	const char *symbol;   /* unless NULL, only a file that shows it is probed */
	/*
	 * Returns what `attach` needs to know of a file, as one block from malloc, or NULL if the
	 * runtime is not in it. It is called once for each file, however many processes map it.
	 */
	void *(*probe)(struct image *image);
	/* Sets `state`, if it returns ATTACH_DONE. `probed` is valid until `detach`. */
	enum attach_result (*attach)(struct runtime *runtime, const void *probed);
	/* It follows every attach that was done, whether the runtime started or not. */
	void (*detach)(struct runtime *runtime);

	/* Each hook from here on may be NULL. */

	/* A library may be mapped and never started. The hooks below wait until this is true. */
	bool (*has_started)(struct runtime *runtime);

	/* For frames off the C stack: does what needs stillness. Unless `held`, the thread runs. */
	enum copy_result (*copy)(struct runtime *runtime, pid_t tid, bool held);
	/*
	 * For a runtime that keeps its leaf's line in a register: it follows a copy, where some are
	 * known. Unless it returns 0, `step` sees a walk of so many bytes of stack before `decode`.
	 * If no walk can be made, the top of the `stack` is given instead; else that is NULL.
	 */
	size_t (*take_registers)(struct runtime *runtime, const struct registers *registers,
				 const struct stack_copy *stack);
	/* Fills an empty list from the latest copy. Returns false if that turns out to be torn. */
	bool (*decode)(struct runtime *runtime, struct frame_list *frames);
	/* Whether a native function only runs bytecode or passes a call on. For any thread. */
	bool (*is_dispatch)(const char *function);
	/* Whether it is the one of those that runs frames, so that a stack with it has some. */
	bool (*is_evaluation_loop)(const char *function);
	/* Adds those that it can find without their names, in a stripped file. */
	void (*find_unnamed_dispatch)(struct image *image, struct dispatch_table *table);
	bool marks_entries; /* `decode` sets `is_entry`, and no anchors */
	/*
	 * For a loop that also calls itself, through a function or two, to go on with the same
	 * frames: whether this dispatch function calls it as directly, but for new ones.
	 */
	bool (*starts_frames)(const char *function);

	/* For generated code, as in struct managed_code. `step` can do without the other two. */
	void (*begin_walk)(struct runtime *runtime, const struct walk_input *input);
	enum step (*step)(struct runtime *runtime, struct walker *walker,
			  const struct walk_cursor *frame, struct registers *caller);
	bool (*resume)(struct runtime *runtime, struct walker *walker, uint64_t sp,
		       struct registers *frame);
	/*
	 * For frames on the C stack: fills an empty list from the steps of the latest walk, other
	 * than trials. The anchor of each is the SP of the walk's frame that it replaces or, if
	 * that is not managed, stands just below. It sets `truncated` if it lacks the outermost.
	 */
	enum naming_result (*name_walk)(struct runtime *runtime, const struct walk *walk,
					struct frame_list *frames);

	/* `inner_holder` comes in as 0. It takes an id from the process's own pid namespace. */
	enum gil_state (*gil)(struct runtime *runtime, pid_t *inner_holder);
	/* Returns a new string, or NULL. */
	char *(*thread_name)(struct runtime *runtime, pid_t tid);

	struct object_allocators (*find_allocators)(struct runtime *runtime);

	/* These two go together. The first is called once for each wait, and may fail. */
	bool (*waited_lock)(struct runtime *runtime, const struct futex_wait *wait,
			    struct runtime_lock *lock);
	/* An id from the process's own pid namespace; 0 if it is free, or in doubt. */
	pid_t (*lock_holder)(struct runtime *runtime, const struct runtime_lock *lock);

	/* These two go together, and read a process that keeps running. */
	const struct task_listing *(*list_tasks)(struct runtime *runtime, enum task_search search);
	/* `task` comes in cleared. */
	enum task_result (*read_task)(struct runtime *runtime, uint64_t address, struct task *task);
	/* Appends to the list. */
	void (*list_busy_loops)(struct runtime *runtime, busy_loop_list *loops);
};
