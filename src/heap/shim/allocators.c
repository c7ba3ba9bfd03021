/* The malloc family. The C library builds reallocarray, strdup and the like on these. */
#include "heap/shim/next.h"
#include "heap/shim/sampler.h"
#include "heap/shim/sender.h"

#include <malloc.h>

__attribute__((noinline)) static void *watched_malloc(size_t size)
{
	return sampler_allocated(UNCOUNTED(next.malloc(size)), size, ALLOCATOR_MALLOC);
}

/* With both branches ending in a jump, this needs no stack frame. Nor does free. */
EXPORT void *malloc(size_t size)
{
	if (UNLIKELY(size > sampler.countdown) || !next.is_libc)
		return watched_malloc(size);
	sampler.countdown -= size;
	return next.malloc(size);
}

SLOW_PATH static void free_maybe_sampled(void *block)
{
	sampler_forget_block(block);
	next.free(block);
}

EXPORT void free(void *block)
{
	if (UNLIKELY(blocks_may_hold(block)))
		free_maybe_sampled(block);
	else
		next.free(block);
}

EXPORT void *calloc(size_t count, size_t size)
{
	return sampler_allocated(UNCOUNTED(next.calloc(count, size)), count * size,
				 ALLOCATOR_CALLOC);
}

SLOW_PATH static void *realloc_maybe_sampled(void *block, size_t size)
{
	uint64_t ticket;
	bool was_sampled = blocks_remove(block, &ticket);
	void *moved = UNCOUNTED(next.realloc(block, size));
	if (!was_sampled)
		return moved;

	bool is_left_alone = !moved && size > 0;
	struct sampled_block *entry = is_left_alone ? blocks_add(block) : NULL;
	if (entry)
		entry->ticket = ticket;
	else
		sender_send(&(struct message){.kind = MESSAGE_FREE, .ticket = ticket});
	return moved;
}

/* Counts as a free and a new allocation of the whole size. */
EXPORT void *realloc(void *block, size_t size)
{
	void *moved = UNLIKELY(blocks_may_hold(block)) ? realloc_maybe_sampled(block, size)
						       : UNCOUNTED(next.realloc(block, size));
	return sampler_allocated(moved, size, ALLOCATOR_REALLOC);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
	int failure = UNCOUNTED(next.posix_memalign(block, alignment, size));
	if (!failure)
		sampler_allocated(*block, size, ALLOCATOR_POSIX_MEMALIGN);
	return failure;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
	return sampler_allocated(UNCOUNTED(next.aligned_alloc(alignment, size)), size,
				 ALLOCATOR_ALIGNED_ALLOC);
}

EXPORT void *memalign(size_t alignment, size_t size)
{
	return sampler_allocated(UNCOUNTED(next.memalign(alignment, size)), size,
				 ALLOCATOR_MEMALIGN);
}

EXPORT void *valloc(size_t size)
{
	return sampler_allocated(UNCOUNTED(next.valloc(size)), size, ALLOCATOR_VALLOC);
}

EXPORT void *pvalloc(size_t size)
{
	return sampler_allocated(UNCOUNTED(next.pvalloc(size)), size, ALLOCATOR_PVALLOC);
}
