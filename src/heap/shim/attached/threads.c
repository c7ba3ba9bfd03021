#include "heap/shim/threads.h"

#include "base/macros.h"

#include <stdatomic.h>

enum { MOST_PROBES = 16 };

struct thread_sampler sampler_table[1 << SAMPLER_TABLE_BITS];

struct thread_sampler *sampler_table_search(uintptr_t thread)
{
	static struct thread_sampler shared;
	for (size_t i = 0; i < MOST_PROBES; i++) {
		struct thread_sampler *entry =
			&sampler_table[(sampler_table_index(thread) + i) % COUNT_OF(sampler_table)];
		if (!entry->owner)
			atomic_compare_exchange_strong(&entry->owner, &(uintptr_t){0}, thread);
		if (entry->owner == thread)
			return entry;
	}
	return &shared;
}
