/*
 * Pins the calling thread to the CPU of a sender that often waits for it. That CPU is idle during
 * the wait and has the sender's data in its cache, and waking another CPU takes longer than
 * handling the sample.
 */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeros at first. */
struct cpu_follower {
	unsigned cpu;
	unsigned streak; /* waits in a row on that CPU, each soon after the one before */
	int64_t latest_nsec;
	bool is_pinned;
	cpu_set_t usual_cpus;
};

void cpu_follower_note_wait(struct cpu_follower *follower, unsigned cpu, int64_t nsec);
/* Restores the thread's CPU affinity if the waits have stopped. */
void cpu_follower_expire(struct cpu_follower *follower, int64_t nsec);
