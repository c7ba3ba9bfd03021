/*
 * Which thread states belong to which kernel thread. A thread has one in each interpreter that
 * it has entered. Thread ids here are those of the target's own pid namespace.
 */
#pragma once

#include "base/array.h"
#include "runtime/python/objects.h"

struct thread_state {
	uint64_t address;
	uint64_t interpreter;
	uint64_t next;
	uint64_t pthread; /* threading.get_ident() */
	pid_t tid;	  /* 0 until its thread has started */
};

typedef ARRAY(struct thread_state) state_list;

struct interpreter_states {
	uint64_t interpreter;
	state_list states;	       /* newest first; some may be gone */
	size_t first_with_tid;	       /* each state from this index on had a tid */
	unsigned partial_updates_left; /* updates that may stop at the first unchanged state */
};

/* All zeros is empty. */
struct state_table {
	pid_t leader;				       /* as for thread_state_read */
	ARRAY(struct interpreter_states) interpreters; /* newest first, so the main one is last */
	state_list fresh;
};

enum { INTERPRETER_LIMIT = 1024 };

void state_table_deinit(struct state_table *table);

/*
 * Updates the table from the target. The heads of the lists are read from `prefetched`, which may
 * be a snapshot, and the rest from `live`.
 */
void state_table_update(struct state_table *table, uint64_t runtime,
			struct python_memory prefetched, const struct memory *live);
/* False if an interpreter has been added since the last update. */
bool state_table_is_current(const struct state_table *table, uint64_t runtime,
			    struct python_memory target);
/* Makes the next update read every state. */
void state_table_invalidate(struct state_table *table);
/* Replaces `found` with the thread's states. */
void state_table_find(const struct state_table *table, pid_t tid, state_list *found);

/* The id that the C library has noted for a pthread_t. It is garbage if the thread has ended. */
pid_t tid_of_pthread(struct python_memory target, uint64_t pthread);

/* `leader` is the id of the process's first thread. */
bool thread_state_read(struct thread_state *state, struct python_memory target, uint64_t address,
		       pid_t leader);
/* False if the state has been freed and its memory reused. */
bool thread_state_check(const struct thread_state *state, struct python_memory target);
