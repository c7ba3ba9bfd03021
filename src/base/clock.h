/* Time as plain integers. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NSEC_PER_USEC INT64_C(1000)
#define NSEC_PER_MSEC INT64_C(1000000)
#define NSEC_PER_SEC INT64_C(1000000000)
#define USEC_PER_MSEC INT64_C(1000)
#define USEC_PER_SEC INT64_C(1000000)

/* Wraps around, since a file's time may be any. */
static inline int64_t nsec_from_timespec(struct timespec time)
{
	return (int64_t)((uint64_t)time.tv_sec * NSEC_PER_SEC + (uint64_t)time.tv_nsec);
}

/* Returns -1 if the clock cannot be read, as with the CPU clock of a process that has ended. */
static inline int64_t clock_nsec(clockid_t clock)
{
	struct timespec time;
	if (clock_gettime(clock, &time) != 0)
		return -1;
	return nsec_from_timespec(time);
}

static inline int64_t now_nsec(void)
{
	return clock_nsec(CLOCK_MONOTONIC);
}

static inline struct timespec timespec_from_nsec(int64_t nsec)
{
	return (struct timespec){.tv_sec = nsec / NSEC_PER_SEC, .tv_nsec = nsec % NSEC_PER_SEC};
}
