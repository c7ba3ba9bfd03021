#include "heap/shim/objects.h"

#include "base/macros.h"
#include "heap/shim/reuse.h"
#include "heap/shim/sampler.h"

/*
 * pymalloc passes a large block on to malloc, and later to free. A sampled object is made that
 * large, so that the shim's free sees its end and Python's own need not be wrapped.
 */
static size_t size_to_ask_for(size_t size, bool is_sampled)
{
	return is_sampled ? MAX(size, hooks.objects.largest_in_arena + 1) : size;
}

static bool draw(size_t size)
{
	if (!sampler_count(size))
		return false;
	reuse_note_step();
	return sampler_confirm(size);
}

static uint64_t bytes_to_next_sample(void)
{
	return this_sampler()->countdown + this_sampler()->rest_of_gap;
}

/* Unless the shim's malloc has counted the block too, its free will not see it either. */
static void check_route(uint64_t gap_before)
{
	if (bytes_to_next_sample() == gap_before)
		reuse_keep_free_wrapped();
}

/* Makes a call that allocates `size`, which it must take from `asked`. */
#define ALLOCATE(size, is_sampled, call)                                                           \
	({                                                                                         \
		size_t asked = size_to_ask_for(size, is_sampled);                                  \
		uint64_t gap_ = bytes_to_next_sample();                                            \
		void *block_ = UNCOUNTED(call);                                                    \
		if ((is_sampled) && block_)                                                        \
			check_route(gap_);                                                         \
		block_;                                                                            \
	})

static void *note_allocation(void *block, size_t size, bool is_sampled)
{
	if (!is_sampled || !block)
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
	bool is_sampled = draw(size);
	void *block = ALLOCATE(size, is_sampled, next->malloc(context, asked));
	return note_allocation(block, size, is_sampled);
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
	size_t total = count * size; /* Python has checked for overflow */
	bool is_sampled = draw(total);
	void *block = ALLOCATE(total, is_sampled, next->calloc(context, 1, asked));
	return note_allocation(block, total, is_sampled);
}

/* Python's realloc never frees, so a null result is a failure whatever the size. */
static void *wrap_realloc(void *context, void *block, size_t size,
			  const struct object_allocator *next)
{
	uint64_t ticket;
	bool is_sampled = draw(size);
	bool was_sampled = UNLIKELY(blocks_may_hold(block)) && blocks_remove(block, &ticket);
	if (was_sampled)
		reuse_forget(block);
	void *moved = ALLOCATE(size, is_sampled, next->realloc(context, block, asked));
	if (was_sampled)
		sampler_reallocated(block, ticket, !moved);
	if (is_sampled && moved)
		sampler_report_block(moved, size, ALLOCATOR_PYTHON);
	return moved;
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
