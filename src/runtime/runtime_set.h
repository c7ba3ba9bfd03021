/*
 * Finds and reads the language runtimes of one process, from one exec to the next. For one
 * thread at a time; only the sampling thread may update it. Thread ids are those of sprof's pid
 * namespace.
 */
#pragma once

#include "runtime/runtime.h"
#include "unwind/unwinder.h"

struct runtime_set;

struct runtime_options {
	pid_t pid;
	/* Of a process that is gone, whose ids are then taken as they are. NULL for a live one. */
	const struct memory *memory;
	bool hides_threads;	   /* threads are shown as native ones, with the kernel's names */
	const char *only_language; /* unless NULL, the same for those of any other */
	bool mixed;		   /* frames can be merged with native walks */
	bool reads_locals;
	struct diagnostics *diagnostics;
};

/* What the options point to must outlive the set. */
struct runtime_set *runtime_set_create(struct runtime_options options);
/* The same with another table than runtime_table. */
struct runtime_set *runtime_set_create_from(const struct runtime_ops *const table[],
					    struct runtime_options options);
/* Accepts NULL. */
void runtime_set_destroy(struct runtime_set *set);

/* Looks for runtimes through a live thread. Call it before each read; it is cheap as a rule. */
void runtime_set_update(struct runtime_set *set, const struct address_space *space, pid_t tid);
/* True once a runtime with frames of its own is mapped, even if it has yet to start. */
bool runtime_set_found(const struct runtime_set *set);
/* The same for one whose frames are on the C stack, and so are in any sample of that. */
bool runtime_set_found_on_stack(const struct runtime_set *set);

/* Whether one that has started needs a thread's registers for the line of its leaf. */
bool runtime_set_wants_registers(const struct runtime_set *set);

/* For a walk of the thread. NULL unless a runtime that has started generates code. */
const struct managed_code *runtime_set_managed_code(struct runtime_set *set, pid_t tid);
/* Replaces `frames` with those that the latest walk met; in a mixed set, among the native ones. */
enum naming_result runtime_set_name_walk(struct runtime_set *set, const struct walk *walk,
					 struct frame_list *frames);

/* All zeros is COPY_NO_FRAMES. It borrows its bytes until the set's next copy or update. */
struct runtime_copy {
	enum copy_result result;
	struct runtime *runtime; /* NULL with COPY_NO_FRAMES */
};

/* Copies what the thread's frames need. `held`: it is stopped, or is checked to stay waiting. */
struct runtime_copy runtime_set_copy(struct runtime_set *set, pid_t tid, bool held);
/* As the hook: returns how many bytes of stack are to be walked before the copy is decoded. */
size_t runtime_take_registers(const struct runtime_copy *copy, const struct registers *registers,
			      const struct stack_copy *stack);
/*
 * Replaces `frames` with those of the copy, and may run after the thread has gone on. With a
 * native walk, which needs a mixed set, it merges the two. Returns false if the copy turns out
 * to be torn, or was not COPY_TAKEN.
 */
bool runtime_decode(const struct runtime_copy *copy, const struct walk *native,
		    struct frame_list *frames);
/* Merges frames that another set of the process has decoded. Returns false if it has no runtime. */
bool runtime_set_merge(struct runtime_set *set, const struct frame_list *interpreted,
		       const struct walk *native, struct frame_list *frames);
/* Whether the thread had a runtime's frames, as far as its native walk shows. */
bool runtime_set_is_evaluating(struct runtime_set *set, const struct walk *native);

/* `holder` is the thread that has the global lock, or 0. Several holders are given in turn. */
enum gil_state runtime_set_gil(struct runtime_set *set, pid_t *holder);
/* The name that a runtime has for the thread, as a new string, or NULL. */
char *runtime_set_thread_name(struct runtime_set *set, pid_t tid);

/* Returns 0 for a thread that has ended. */
pid_t runtime_set_outer_id(struct runtime_set *set, pid_t inner_tid);

/* The set has a place for each row of its table. */
size_t runtime_set_size(const struct runtime_set *set);
/* NULL unless that runtime has started. It is valid until the next update. */
struct runtime *runtime_set_at(const struct runtime_set *set, size_t place);
