/*
 * The code that runs inside a program for --mode heap. It is built twice: as a library that a
 * command preloads, and freestanding, to be mapped into a process that sprof attaches to.
 *
 *   allocators, objects, mappings, unloading   wrap the program's functions
 *   sampler                                    picks allocations, and `blocks` remembers them
 *   thread_copy, sender                        hand them to sprof
 *   preloaded/, attached/                      how each build starts, and its C++ operators
 *
 * It runs inside any thread or signal handler of any program, so once it has started it takes no
 * lock, allocates nothing and keeps errno. It may use only what both glibc 2.17 and musl export
 * from libc itself. The attached build has no thread-local storage, no relocations and no data but
 * zeros.
 */
#pragma once

#include "base/cleanup.h"
#include "heap/hooks.h"

#ifndef IS_ATTACHED
#define IS_ATTACHED 0
#endif

#define EXPORT __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))
#define INLINE static inline __attribute__((always_inline))
#define SLOW_PATH __attribute__((cold, noinline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Puts errno back at the end of the scope. The attached build never changes it. */
#define KEEP_ERRNO                                                                                 \
	AUTO(restore_errno) __attribute__((unused)) int kept_errno = IS_ATTACHED ? 0 : errno

static inline void restore_errno(const int *kept)
{
	if (!IS_ATTACHED)
		errno = *kept;
}

extern INTERNAL struct hooks hooks;

/* The function that a wrapper stands in for. */
#define NEXT(name) ((__typeof__(name) *)hooks.next[HOOK_##name])

/* Whether malloc is the C library's, which never calls into the shim. */
extern INTERNAL bool allocator_is_libc;

static inline bool is_allocator_code(const void *address)
{
	return (uintptr_t)address - hooks.process.allocator_code_start <
	       hooks.process.allocator_code_size;
}
