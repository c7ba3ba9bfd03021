/* Adds and removes the processes and threads that the sampler follows. */
#pragma once

#include "record/sampler.h"

struct process *census_find_process(const struct sampler *sampler, pid_t pid);
/* Finds or adds it, with all its threads. Returns NULL if it is gone. */
struct process *census_process(struct sampler *sampler, pid_t pid);
/* Finds or adds it. One that has already ended is marked gone, and is removed at the next prune. */
struct thread *census_thread(struct sampler *sampler, struct process *process, pid_t tid);
/* Adds the threads that /proc lists and the sampler lacks. */
void census_list_threads(struct sampler *sampler, struct process *process);

/* Whether the whole process has exited, even if its parent has not collected it. */
bool census_has_ended(pid_t pid);
/* Removes the threads that were found gone, and the processes that ended. */
void census_prune(struct sampler *sampler);
void census_clear(struct sampler *sampler);

/* Calls `action` on every thread, active or parked. */
void census_for_each(struct sampler *sampler, void (*action)(struct sampler *, struct thread *));

/* Reads the thread's name again, if that is due. */
void census_check_name(struct sampler *sampler, struct thread *thread);
/* Defines everything again for the run after `last`. */
void census_carry(struct sampler *sampler, const struct batch *last);
