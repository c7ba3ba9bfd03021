/*
 * Saves polling long-idle threads at every tick. A process's CPU clock is the sum of its threads'
 * times, so while the active threads explain all of it, no idle thread has run.
 */
#pragma once

#include "record/source/perf.h"
#include "record/source/poll.h"

struct idle_threads {
	struct sampler *sampler;
	struct poll_source *poll;
	struct perf_source *perf;
	struct thread_part thread_part;
	struct process_part process_part;
};

void idle_threads_init(struct idle_threads *idle, struct sampler *sampler);

/* For how many slots the thread is known to have been in the same wait; or -1. */
int64_t idle_slots_of(const struct sampler *sampler, const struct thread *thread);
/* How many it takes for one of so many threads or processes to count as idle. */
int64_t idle_slots_at_first(size_t count);
/* How many it takes at least from now on, for one that has woken from a wait that began then. */
int64_t idle_slots_after_waking(const struct time_accounting *time, int64_t since_slot);

/* Moves the threads that have waited long enough to the process's idle list. */
void idle_threads_collect(struct idle_threads *idle, struct process *process);
/* Reads the clock if that is due, and searches for the threads that ran until the deadline. */
void idle_threads_check(struct idle_threads *idle, struct process *process, int64_t deadline_nsec);
/* The same, in full and whether or not it is due. */
void idle_threads_check_all(struct idle_threads *idle, struct process *process);
