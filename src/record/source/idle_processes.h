/*
 * Saves polling the threads of a process that has long been idle. One reading of its CPU clock
 * shows whether any of them has run, and the idle processes take turns at that.
 */
#pragma once

#include "record/source/idle_threads.h"

struct idle_processes {
	struct sampler *sampler;
	struct idle_threads *threads;
	struct process_part part;
	size_t next_index;
	process_list candidates;
};

void idle_processes_init(struct idle_processes *idle, struct idle_threads *threads);
void idle_processes_deinit(struct idle_processes *idle);

/* Takes an active process that has just been polled. */
void idle_processes_consider(struct idle_processes *idle, struct process *process);
/* Of those, makes idle the ones that have waited long enough. */
void idle_processes_collect(struct idle_processes *idle);

/* Checks the share that is due after so many slots, and makes those active that have run. */
void idle_processes_check(struct idle_processes *idle, int64_t slots);
void idle_processes_check_all(struct idle_processes *idle);
