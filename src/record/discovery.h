/* Finds the threads and child processes that the census does not have yet. */
#pragma once

#include "record/sampler.h"
#include "target/births.h"

struct discovery {
	struct birth_watch watch;
	bool sweep_wanted;
	int64_t sweep_due_nsec;
	int64_t poll_due_nsec;
};

/* Watches for ids after `last_id`, or with 0, for those handed out from now on. */
void discovery_init(struct discovery *discovery, pid_t last_id);
void discovery_deinit(struct discovery *discovery);

/* Cheap enough for every tick. */
void discovery_poll(struct discovery *discovery, struct sampler *sampler);
/* Lists /proc, and so misses nothing. */
void discovery_sweep(struct sampler *sampler);
/* Lists a process's threads if there are not as many as the census has. */
void discovery_recount(struct sampler *sampler, struct process *process);
