/*
 * Which interpreter a thread runs. Perl keeps that in thread-local storage, which cannot be found
 * without the thread's registers, so this goes from each interpreter to its thread.
 */
#pragma once

#include "base/map.h"
#include "runtime/perl/interpreter.h"
#include "runtime/runtime.h"
#include "runtime/snapshot.h"

struct perl_thread {
	pid_t inner_tid;
	prefetch_list copy_prefetch;
	prefetch_list check_prefetch;
	uint64_t misses; /* of searches for it among those that threads.pm has made */
};

/* The C stack on which the first interpreter was last seen to run. */
struct perl_c_stack {
	uint64_t low, high;
	uint64_t tid_address; /* 0 for the stack that the process started with */
	uint64_t unknown;     /* an address that was searched from in vain */
};

/* All zeros, once `first` and `leader` are set. */
struct perl_threads {
	struct perl_interpreter first;
	pid_t leader; /* in the process's own pid namespace, as are the keys of `ithreads` */
	struct perl_c_stack stack;
	struct map by_tid;
	struct map ithreads;
	uint64_t pool; /* threads.pm's, once it is found */
	uint64_t pool_searches;
};

void perl_threads_deinit(struct perl_threads *threads);

/* The pointer holds until the next call. */
struct perl_thread *perl_threads_get(struct perl_threads *threads, const struct runtime *runtime,
				     pid_t tid);

/* Returns false if it runs none. What `prefetched` reads is likely to be read again. */
bool perl_threads_find_interpreter(struct perl_threads *threads, struct perl_thread *thread,
				   struct perl_memory prefetched, struct perl_memory live,
				   struct perl_interpreter *interpreter);
