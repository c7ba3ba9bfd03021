#include "heap/shim/objects.h"

#include "heap/shim/reuse.h"
#include "heap/shim/sampler.h"

static void *note_allocation(void *block, size_t size)
{
	if (!sampler_count(size) || !sampler_confirm(size) || !block)
		return block;
	if (!reuse_is_watched())
		sampler_report_block(block, size, ALLOCATOR_PYTHON_UNWATCHED);
	else if (sampler_report_block(block, size, ALLOCATOR_PYTHON))
		reuse_watch(block, size);
	return block;
}

static void examine_reuse(bool is_allocating)
{
	if (reuse_needs_examining())
		reuse_examine(is_allocating);
}

__attribute__((noinline)) static void *watched_malloc(void *context, size_t size,
						      const struct object_allocator *next)
{
	examine_reuse(true);
	return note_allocation(UNCOUNTED(next->malloc(context, size)), size);
}

/* A small object needs no stack frame: its arena is known by sight, and it never calls malloc. */
INLINE void *wrap_malloc(void *context, size_t size, const struct object_allocator *next)
{
	struct thread_sampler *sampler = this_sampler();
	if (UNLIKELY(size > hooks.objects.largest_in_arena || size > sampler->countdown) ||
	    reuse_needs_examining())
		return watched_malloc(context, size, next);
	sampler->countdown -= size;
	return next->malloc(context, size);
}

static void *wrap_calloc(void *context, size_t count, size_t size,
			 const struct object_allocator *next)
{
	return note_allocation(UNCOUNTED(next->calloc(context, count, size)), count * size);
}

/* Python's realloc never frees, so a null result is a failure whatever the size. */
static void *wrap_realloc(void *context, void *block, size_t size,
			  const struct object_allocator *next)
{
	if (UNLIKELY(blocks_may_hold(block)))
		reuse_forget(block);
	return REALLOCATED(block, size ?: 1, ALLOCATOR_PYTHON, next->realloc(context, block, size));
}

SLOW_PATH static void watched_free(void *context, void *block, const struct object_allocator *next)
{
	reuse_forget(block);
	sampler_forget_block(block);
	examine_reuse(false);
	next->free(context, block);
}

INLINE void wrap_free(void *context, void *block, const struct object_allocator *next)
{
	if (UNLIKELY(blocks_may_hold(block)) || reuse_needs_examining())
		watched_free(context, block, next);
	else
		next->free(context, block);
}

#define WRAP_DOMAIN(domain)                                                                        \
	static void *malloc_##domain(void *context, size_t size)                                   \
	{                                                                                          \
		return wrap_malloc(context, size, &hooks.objects.next[domain]);                    \
	}                                                                                          \
	static void *calloc_##domain(void *context, size_t count, size_t size)                     \
	{                                                                                          \
		return wrap_calloc(context, count, size, &hooks.objects.next[domain]);             \
	}                                                                                          \
	static void *realloc_##domain(void *context, void *block, size_t size)                     \
	{                                                                                          \
		return wrap_realloc(context, block, size, &hooks.objects.next[domain]);            \
	}                                                                                          \
	static void free_##domain(void *context, void *block)                                      \
	{                                                                                          \
		wrap_free(context, block, &hooks.objects.next[domain]);                            \
	}

WRAP_DOMAIN(0)
WRAP_DOMAIN(1)

/* One at a time, since a constant table would need relocations. */
#define PUBLISH(domain)                                                                            \
	(hooks.objects.wrappers[domain].malloc = malloc_##domain,                                  \
	 hooks.objects.wrappers[domain].calloc = calloc_##domain,                                  \
	 hooks.objects.wrappers[domain].realloc = realloc_##domain,                                \
	 hooks.objects.wrappers[domain].free = free_##domain)

void objects_prepare(void)
{
	reuse_forget_all();
	PUBLISH(0);
	PUBLISH(1);
}
