/* What the target programs share. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noinline, noclone))
#endif
/* After a call, so that it does not become a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")
/* Makes the optimizer compute a value, and store what it points to. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

static inline double seconds_on(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Between two readings of the clock. Reading a CPU clock is a system call. */
static int spin_turns = 40000;

/* Computes in the caller's own frame until the clock has advanced so far. */
static inline __attribute__((always_inline)) void spin_on(clockid_t clock, double seconds)
{
	for (double end = seconds_on(clock) + seconds; seconds_on(clock) < end;)
		for (volatile int i = 0; i < spin_turns; i++)
			continue;
}

/* Defines a function that computes for so many seconds of CPU time. */
#define SPINNER(name)                                                                              \
	FRAME static void name(double seconds)                                                     \
	{                                                                                          \
		spin_on(CLOCK_THREAD_CPUTIME_ID, seconds);                                         \
		__asm__ volatile("# " #name); /* or the compiler merges them */                    \
	}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 * 1024);
	if (pthread_create(&thread, &attributes, function, argument) != 0)
		abort();
	return thread;
}

static inline void announce(const char *line)
{
	puts(line);
	fflush(stdout);
}

static inline void await_end_of_input(void)
{
	while (getchar() != EOF)
		continue;
}

struct scenario {
	const char *name;
	void (*run)(void);
};

/* The list ends with a NULL name. */
static inline void play(const struct scenario *scenarios, const char *name)
{
	while (scenarios->name && (!name || strcmp(scenarios->name, name) != 0))
		scenarios++;
	if (!scenarios->name)
		abort();
	scenarios->run();
}
