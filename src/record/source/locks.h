/* The locks that threads wait for and that record a holder, with their waiters. */
#pragma once

#include "record/source/sampler.h"
#include "runtime/waited_lock.h"
#include "target/file_locks.h"

/* What a thread waits for. */
struct lock_identity {
	bool is_file;
	struct waited_lock waited; /* unless it is a file's */
	struct file_lock file;
};

enum { NO_SLOT = -1 };

/* Written by holders.c and holder_stacks.c. */
struct lock_history {
	int64_t visited_slot;
	int64_t due_slot;
	uint64_t departures; /* as of the latest visit */

	pid_t tid;	      /* of the holder, as last read */
	int64_t since_nsec;   /* it is proven to have held the lock from then on */
	int64_t waiting_slot; /* of the holder's wait that is proven to be within the hold */
	pid_t still_tid;      /* this thread held it when it stood still, */
	int64_t still_nsec;   /* at this time */
	int64_t checked_nsec; /* when it was last read for that */
	pid_t running_tid;    /* this thread was last seen to hold it, */
	const struct raw_stack *running; /* at this stack, which is held, */
	int64_t running_nsec;		 /* at this time */
};

/* It stays for a while after its last waiter has left. */
struct contended_lock {
	struct process *process; /* of its waiters */
	struct lock_identity identity;
	thread_list waiters; /* some may have left since */
	int64_t joined_slot; /* of the latest */
	uint64_t departures;
	struct lock_history history;

	uint64_t key;
	open_file_list descriptors; /* through which a file's lock may be held */
	pid_list sharers;	    /* of the open file that held it, when last read */
	pid_t listed_pid;	    /* that /proc/locks gave as its holder, */
	uint64_t listed_departures; /* when `departures` was this */
};

typedef ARRAY(struct contended_lock *) contended_lock_list;

enum holder_kind {
	HOLDER_NONE, /* just now */
	HOLDER_THREAD,
	HOLDER_READERS,
	HOLDER_PROCESS, /* any of its threads */
	HOLDER_UNRECORDED,
	HOLDER_UNKNOWN,
};

struct holder_reading {
	enum holder_kind kind;
	struct thread *thread; /* with HOLDER_THREAD */
	pid_t pid;	       /* of a file lock's holder */
	pid_t tid;	       /* of any other's; its inner id if it has no other */
	bool has_sleepers;
};

struct locks_source;

struct locks_source *locks_source_of(const struct sampler *sampler);
const contended_lock_list *locks_list(const struct locks_source *locks);

/* `memory` is for the context to point to. The process has been prepared. */
struct lock_context lock_context_of(const struct thread *thread, struct process_memory *memory);
/* Whether a plain futex word is part of a lock that was recognised before. Then it sets `lock`. */
bool locks_recall(const struct locks_source *locks, const struct process *process,
		  struct waited_lock *lock);

void locks_join(struct locks_source *locks, struct thread *thread,
		const struct lock_identity *identity);
/* Does nothing if the thread waits for none. */
void locks_leave(struct locks_source *locks, struct thread *thread);
/* NULL unless the thread was last seen waiting for one. */
struct contended_lock *locks_waited_by(const struct locks_source *locks,
				       const struct thread *thread);

bool locks_wait_times_out(const struct locks_source *locks, const struct thread *waiter);

/* NULL once it has been forgotten. */
struct contended_lock *locks_find(const struct locks_source *locks, uint64_t key);

struct holder_reading locks_read_holder(struct locks_source *locks, struct contended_lock *lock);
/*
 * For a lock that does not show this itself: whether a waiter has been woken since its last poll,
 * so that the lock may have been released and taken again.
 */
bool locks_has_woken_waiter(const struct locks_source *locks, const struct contended_lock *lock);
/* These two are quick enough for a thread that is kept waiting. */
bool locks_may_be_held_by(const struct contended_lock *lock, const struct thread *thread);
bool locks_is_held_by(struct locks_source *locks, struct contended_lock *lock,
		      const struct thread *thread);
