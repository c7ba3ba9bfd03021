/*
 * Poisson sampling of allocated bytes. The gaps between sampled bytes are exponential, so the
 * chance that an allocation is sampled depends on its size alone.
 */
#pragma once

#include "base/random.h"
#include "heap/channel.h"
#include "heap/shim/blocks.h"

struct thread_sampler {
	uint64_t countdown;   /* bytes before the next sampled one */
	uint32_t depth;	      /* calls under way in the allocator or the shim */
	struct random random; /* 0 until the thread's first allocation */
};

extern INTERNAL THREAD_LOCAL struct thread_sampler sampler;

/* Makes a call whose own allocations are not the program's, and gives its result. */
#define UNCOUNTED(call)                                                                            \
	({                                                                                         \
		sampler.depth++;                                                                   \
		__auto_type result_ = (call);                                                      \
		sampler.depth--;                                                                   \
		result_;                                                                           \
	})

/* Subtracts from the countdown. Returns true if it ran out; sampler_confirm must follow. */
static inline bool sampler_count(size_t size)
{
	return UNLIKELY(__builtin_sub_overflow(sampler.countdown, size, &sampler.countdown));
}

/* Starts the next gap, and returns whether to sample the allocation. */
bool sampler_confirm(size_t size);

void sampler_after_fork(void);

/* The slow path of sampler_allocated. */
void *sampler_consider_block(void *block, size_t size, enum allocator allocator) SLOW_PATH;

/* Takes the result of any allocation, and returns it. */
static inline void *sampler_allocated(void *block, size_t size, enum allocator allocator)
{
	return sampler_count(size) ? sampler_consider_block(block, size, allocator) : block;
}

/* Must come before the block is freed, after which another thread may get its address. */
void sampler_forget_block(const void *block);
