/*
 * C++ new and delete. The program's unwinder does not know this code, so no exception may pass
 * through it: a form that throws is tried as its nothrow twin, and is only jumped to.
 *
 * Every form takes a size or a block and at most two more words, so one signature forwards them
 * all: a form ignores the registers that it has no parameter for.
 */
#include "heap/shim/sampler.h"

typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

static void *try_new(size_t size, uintptr_t second, uintptr_t third, new_function *nothrow)
{
	return sampler_allocated(UNCOUNTED(nothrow(size, second, third)), size, ALLOCATOR_NEW);
}

/* The standard library's nothrow form calls the other in its turn. */
#define NEWS(name, is_aligned)                                                                     \
	EXPORT new_function name, name##RKSt9nothrow_t;                                            \
	void *name##RKSt9nothrow_t(size_t size, uintptr_t second, uintptr_t third)                 \
	{                                                                                          \
		return try_new(size, second, third, NEXT(name##RKSt9nothrow_t));                   \
	}                                                                                          \
	void *name(size_t size, uintptr_t second, uintptr_t third)                                 \
	{                                                                                          \
		void *block = this_sampler()->is_nested                                            \
				      ? NULL                                                       \
				      : try_new(size, second, third, NEXT(name##RKSt9nothrow_t));  \
		return block ?: NEXT(name)(size, second, third);                                   \
	}

SLOW_PATH static void delete_maybe_sampled(void *block, uintptr_t second, uintptr_t third,
					   delete_function *next)
{
	sampler_forget_block(block);
	next(block, second, third);
}

#define DELETE(name)                                                                               \
	EXPORT delete_function name;                                                               \
	void name(void *block, uintptr_t second, uintptr_t third)                                  \
	{                                                                                          \
		if (UNLIKELY(blocks_may_hold(block)))                                              \
			delete_maybe_sampled(block, second, third, NEXT(name));                    \
		else                                                                               \
			NEXT(name)(block, second, third);                                          \
	}

EACH_NEW(NEWS)
EACH_DELETE(DELETE)
