/* What the programs that allocate memory share. */
#pragma once

#include "work.h"

#define MIB ((size_t)1 << 20)

/* A function that keeps its name and its frame. */
#ifdef __clang__
#define SITE __attribute__((noinline, disable_tail_calls)) static
#else
#define SITE __attribute__((noipa, optimize("no-optimize-sibling-calls"))) static
#endif

#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(1)))

/* Hides a pointer from the optimizer, which would otherwise remove the allocation. */
static inline void *opaque(void *pointer)
{
	__asm__ volatile("" : "+r"(pointer) : : "memory");
	return pointer;
}

/* Prints a line and waits for one, so that a test can act in between. */
static inline void meet(const char *line)
{
	dprintf(STDOUT_FILENO, "%s\n", line);
	for (char byte = 0; byte != '\n' && read(STDIN_FILENO, &byte, 1) == 1;)
		continue;
}
