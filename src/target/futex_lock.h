/* Recognises glibc's locks from a futex call and the memory around its word, and finds owners. */
#pragma once

#include "target/memory.h"
#include "target/thread_files.h"

enum futex_kind {
	FUTEX_NONE,  /* the call is no futex wait */
	FUTEX_PLAIN, /* a word that nothing more is known of */
	FUTEX_CONDITION,
	/* The rest record an owner. */
	FUTEX_MUTEX,
	FUTEX_RWLOCK,
	FUTEX_THREAD, /* pthread_join */
};

struct futex_lock {
	enum futex_kind kind;
	uint64_t address; /* of the whole object, whichever of its words is waited on */
	bool has_timeout; /* this one wait has */
	bool is_shared;	  /* with other processes, as far as the call says */
	bool may_be_free; /* a plain word that may be a lock that has just been released */
};

struct lock_owner {
	pid_t inner_tid; /* in its own pid namespace; 0 if there is none just now */
	bool has_readers;
	/* No waiter has been woken since it was taken, as far as the lock shows. */
	bool has_sleepers;
};

struct futex_lock futex_lock_identify(const struct memory *memory, const struct blocked_call *call);
struct lock_owner futex_lock_owner(const struct memory *memory, struct futex_lock lock);

enum { FUTEX_CANDIDATES = 3 };

/* The locks that a word which `may_be_free` can be part of. */
void futex_lock_candidates(uint64_t word, struct futex_lock candidates[FUTEX_CANDIDATES]);

static inline bool futex_has_owner(enum futex_kind kind)
{
	return kind >= FUTEX_MUTEX;
}
