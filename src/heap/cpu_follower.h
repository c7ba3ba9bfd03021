/*
 * Keeps the calling thread on the CPU of a sender that often waits for it. That CPU is free just
 * then, and has the sender's data in its cache; waking another one takes longer than the work.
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
/* Lets the thread roam again if the waits have stopped. */
void cpu_follower_expire(struct cpu_follower *follower, int64_t nsec);
