/*
 * Poisson sampling of allocated bytes. The gaps between sampled bytes are exponential, so the
 * chance that an allocation is sampled depends on its size alone.
 */
#pragma once

#include "heap/channel.h"
#include "heap/shim/blocks.h"
#include "heap/shim/threads.h"

/* Makes a call whose own allocations are not the program's, and gives its result. */
#define UNCOUNTED(call)                                                                            \
	({                                                                                         \
		struct thread_sampler *sampler_ = this_sampler();                                  \
		bool was_nested_ = sampler_->is_nested;                                            \
		sampler_->is_nested = true;                                                        \
		__auto_type result_ = (call);                                                      \
		sampler_->is_nested = was_nested_;                                                 \
		result_;                                                                           \
	})

/* Subtracts from the countdown. Returns true if it ran out; sampler_confirm must follow. */
static inline bool sampler_count(size_t size)
{
	struct thread_sampler *sampler = this_sampler();
	return UNLIKELY(__builtin_sub_overflow(sampler->countdown, size, &sampler->countdown));
}

/* Starts the next countdown, and returns whether to sample the allocation. */
bool sampler_confirm(size_t size) SLOW_PATH;

/* Samples the block, in the place of any sample at its address. Returns whether that was sent. */
bool sampler_report_block(void *block, size_t size, enum allocator allocator) SLOW_PATH;
/* The slow path of sampler_allocated. */
void *sampler_consider_block(void *block, size_t size, enum allocator allocator) SLOW_PATH;

/* Must come before the block is freed, after which another thread may get its address. */
void sampler_forget_block(const void *block);

/* Takes the result of any allocation, and returns it. */
static inline void *sampler_allocated(void *block, size_t size, enum allocator allocator)
{
	/* A pointer to free that was copied before the attach leads past the shim. */
	if (IS_ATTACHED && UNLIKELY(blocks_may_hold(block)))
		sampler_forget_block(block);
	return sampler_count(size) ? sampler_consider_block(block, size, allocator) : block;
}

/* Ends a sampled block that was given to realloc, or keeps it if that failed. */
void sampler_reallocated(void *block, uint64_t ticket, bool is_left_alone) SLOW_PATH;
