/* Each thread's state: thread-local if the shim is preloaded, and in a table if it is attached. */
#pragma once

#include "base/random.h"
#include "heap/shim/system.h"

/* All zeros at first. In the table, a new thread takes over that of one with the same stack. */
struct thread_sampler {
	_Alignas(64) _Atomic uintptr_t owner; /* in the table: its thread pointer */
	uint64_t countdown;		      /* bytes before the slow path is next taken */
	uint64_t rest_of_gap;		      /* bytes from there to the next sampled one */
	bool is_nested;			      /* in a call of the allocator or the shim */
	pid_t pid;			      /* for which that holds; or 0 */
	struct random random;
	uint64_t gap_key; /* of the channel for which the gap was drawn */

	pid_t tid;		 /* for which the next holds */
	uintptr_t readable_from; /* up to the top of the thread's stack */
};

enum { SAMPLER_TABLE_BITS = 16 };

/* The other TLS models may call into the loader, which allocates. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

extern INTERNAL THREAD_LOCAL struct thread_sampler local_sampler;
extern INTERNAL struct thread_sampler sampler_table[1 << SAMPLER_TABLE_BITS];

static inline size_t sampler_table_index(uintptr_t thread)
{
	return thread * 0x9e3779b97f4a7c15u >> (64 - SAMPLER_TABLE_BITS);
}

/* Finds or claims the thread's entry. Threads that find none share one, which has no owner. */
INTERNAL struct thread_sampler *sampler_table_search(uintptr_t thread) SLOW_PATH;

INLINE struct thread_sampler *this_sampler(void)
{
	if (!IS_ATTACHED)
		return &local_sampler;
	uintptr_t thread = thread_pointer();
	struct thread_sampler *sampler = &sampler_table[sampler_table_index(thread)];
	return UNLIKELY(__atomic_load_n((uintptr_t *)&sampler->owner, __ATOMIC_RELAXED) != thread)
		       ? sampler_table_search(thread)
		       : sampler;
}
