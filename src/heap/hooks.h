/*
 * The functions that the shim wraps, and the table in which it keeps what they forward to. sprof
 * reads and writes that table from outside, to attach and to reach Python's allocators.
 */
#pragma once

#include "target/object_allocators.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* Each list calls its parameter with a symbol. */
/* clang-format off */
#define EACH_ALLOCATOR(X)                                                                          \
	X(malloc) X(free) X(calloc) X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign)      \
	X(valloc) X(pvalloc)
#define EACH_MAPPER(X) X(mmap) X(munmap) X(mremap) X(mprotect)

/* _Znw is new, _Zna new[], _Zdl delete and _Zda delete[]; the parameters follow. */
#define EACH_NEW(X)                                                                                \
	X(_Znwm, false)                                                                            \
	X(_Znam, false)                                                                            \
	X(_ZnwmSt11align_val_t, true)                                                              \
	X(_ZnamSt11align_val_t, true)
#define EACH_DELETE(X)                                                                             \
	X(_ZdlPv) X(_ZdaPv)                                                                        \
	X(_ZdlPvm) X(_ZdaPvm)                                                                      \
	X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t)                                            \
	X(_ZdlPvSt11align_val_t) X(_ZdaPvSt11align_val_t)                                          \
	X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t)                                        \
	X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define HOOK_CONSTANT(name) HOOK_##name,
#define NEW_CONSTANTS(name, is_aligned) HOOK_##name, HOOK_##name##RKSt9nothrow_t,
enum hook {
	EACH_ALLOCATOR(HOOK_CONSTANT)
	EACH_MAPPER(HOOK_CONSTANT)
	HOOK_mmap64, /* has the wrapper of mmap */
	HOOK_dlopen, /* has no wrapper, since it looks at its caller */
	HOOK_dlclose,
	EACH_NEW(NEW_CONSTANTS)
	EACH_DELETE(HOOK_CONSTANT)
	HOOK_COUNT,
	FIRST_MAPPER = HOOK_mmap,
	FIRST_OPERATOR = HOOK__Znwm,
};
/* clang-format on */

/* CPython's PyMemAllocatorEx. */
struct object_allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *block, size_t size);
	void (*free)(void *context, void *block);
};

struct object_hooks {
	struct object_allocator wrappers[OBJECT_DOMAINS]; /* the shim writes these alone */
	struct object_allocator next[OBJECT_DOMAINS];
	struct object_allocators found; /* all zeros until sprof has looked */
	/* These two are those in `found` only while all tables are wrapped, or about to be. */
	uint64_t watched_interpreter;
	uint64_t largest_in_arena;
};

/* What the shim knows of its process. The preloaded one finds it out; the attached one is told. */
struct process_facts {
	uint64_t allocator_code_start; /* of the library that provides malloc */
	uint64_t allocator_code_size;
	uint64_t main_stack_top;
	uint32_t pid_namespace;

	/* The rest is for the attached shim. */
	int32_t pid;
	int (*clock_gettime)(clockid_t clock, struct timespec *time);
	int (*sched_getcpu)(void);
};

/* How the attached shim gets a channel. Each attempt has a number, which is never 0. */
struct handshake {
	_Atomic uint64_t wanted; /* sprof writes this alone */
	_Atomic uint64_t begun;
	_Atomic uint64_t ended;
	_Atomic uint64_t key;	    /* of the latest channel */
	_Atomic int64_t offered_fd; /* plus one, while the shim waits for sprof to fill it */
};

struct hooks {
	void *next[HOOK_COUNT];	    /* the functions that the program would call without the shim */
	void *wrappers[HOOK_COUNT]; /* to which the gate of the attached shim leads */
	struct process_facts process;
	struct object_hooks objects;
	struct handshake handshake;
};

/* The names of the memory files that a shim offers to sprof, as /proc/PID/maps shows them too. */
#define SHIM_FILE_NAME "sprof-heap"
#define CHANNEL_FILE_NAME "sprof-heap-channel"
