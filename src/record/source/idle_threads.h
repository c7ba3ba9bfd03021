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

/* Moves the threads that have waited long enough to the process's idle list. */
void idle_threads_collect(struct idle_threads *idle, struct process *process);
/* Reads the clock if that is due, and searches for the threads that ran until the deadline. */
void idle_threads_check(struct idle_threads *idle, struct process *process, int64_t deadline_nsec);
/* The same, in full and whether or not it is due. */
void idle_threads_check_all(struct idle_threads *idle, struct process *process);
