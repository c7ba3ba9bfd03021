/*
 * The library that is preloaded into a program for --mode heap.
 *
 *   allocators, operators, mappings   wrap the program's functions
 *   lifetime, execs                   flush samples before their code is unmapped
 *   next                              finds the functions that they forward to
 *   sampler                           picks allocations, and `blocks` remembers them
 *   thread_copy, sender               hand them to sprof
 *
 * It runs inside any thread or signal handler of any program, so once it has started it takes no
 * lock, allocates nothing and keeps errno. It may use only what both glibc and musl export.
 */
#pragma once

#include "base/cleanup.h"

#define EXPORT __attribute__((visibility("default")))
#define INTERNAL __attribute__((visibility("hidden")))
#define SLOW_PATH __attribute__((cold, noinline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* The other TLS models may call into the loader, which allocates. */
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* Puts errno back at the end of the scope. */
#define KEEP_ERRNO AUTO(restore_errno) __attribute__((unused)) int kept_errno = errno

static inline void restore_errno(const int *kept)
{
	errno = *kept;
}
