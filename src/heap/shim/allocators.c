/* The malloc family. The C library builds reallocarray, strdup and the like on these. */
#include "heap/shim/reuse.h"
#include "heap/shim/sampler.h"

#include <malloc.h>

bool allocator_is_libc;

__attribute__((noinline)) static void *watched_malloc(size_t size)
{
	return sampler_allocated(UNCOUNTED(NEXT(malloc)(size)), size, ALLOCATOR_MALLOC);
}

/* With both branches ending in a jump, this needs no stack frame. Nor does free. */
EXPORT void *malloc(size_t size)
{
	if (IS_ATTACHED || UNLIKELY(size > this_sampler()->countdown) || !allocator_is_libc)
		return watched_malloc(size);
	this_sampler()->countdown -= size;
	return NEXT(malloc)(size);
}

SLOW_PATH static void free_maybe_sampled(void *block)
{
	reuse_forget(block);
	sampler_forget_block(block);
	NEXT(free)(block);
}

EXPORT void free(void *block)
{
	if (UNLIKELY(blocks_may_hold(block)))
		free_maybe_sampled(block);
	else
		NEXT(free)(block);
}

EXPORT void *calloc(size_t count, size_t size)
{
	return sampler_allocated(UNCOUNTED(NEXT(calloc)(count, size)), count * size,
				 ALLOCATOR_CALLOC);
}

/* Counts as a free and a new allocation of the whole size. */
EXPORT void *realloc(void *block, size_t size)
{
	uint64_t ticket;
	bool was_sampled = UNLIKELY(blocks_may_hold(block)) && blocks_remove(block, &ticket);
	if (was_sampled)
		reuse_forget(block);
	void *moved = UNCOUNTED(NEXT(realloc)(block, size));
	if (was_sampled)
		sampler_reallocated(block, ticket, !moved && size > 0);
	return sampler_allocated(moved, size, ALLOCATOR_REALLOC);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int failure = UNCOUNTED(NEXT(posix_memalign)(block, alignment, size));
	if (!failure)
		sampler_allocated(*block, size, ALLOCATOR_POSIX_MEMALIGN);
	return failure;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return sampler_allocated(UNCOUNTED(NEXT(aligned_alloc)(alignment, size)), size,
				 ALLOCATOR_ALIGNED_ALLOC);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return sampler_allocated(UNCOUNTED(NEXT(memalign)(alignment, size)), size,
				 ALLOCATOR_MEMALIGN);
}

EXPORT void *valloc(size_t size)
{
	return sampler_allocated(UNCOUNTED(NEXT(valloc)(size)), size, ALLOCATOR_VALLOC);
}

EXPORT void *pvalloc(size_t size)
{
	return sampler_allocated(UNCOUNTED(NEXT(pvalloc)(size)), size, ALLOCATOR_PVALLOC);
}
