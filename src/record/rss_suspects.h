/* Finds the threads of a process that took page faults, and charges a rise to their stacks. */
#pragma once

#include "record/rss_blame.h"
#include "record/sampler.h"

struct rss_suspects {
	struct sampler *sampler;
	struct process *process;
	/* Seen running since the previous poll, or charged in it. They are always questioned. */
	ARRAY(struct rss_thread *) watched;
	ARRAY(struct rss_suspect) found;
	size_t active_turn;
	size_t parked_turn;
};

/* The faults that the process's threads have taken so far are left out. */
void rss_suspects_init(struct rss_suspects *suspects, struct sampler *sampler,
		       struct process *process);
void rss_suspects_deinit(struct rss_suspects *suspects);

void rss_suspects_saw_running(struct rss_suspects *suspects, struct thread *thread);
/* Ends the time since the previous poll, and writes its rise, if any, as growth. */
void rss_suspects_charge(struct rss_suspects *suspects, const struct rss_rise *rise,
			 int64_t ts_usec);
/* Forgets what was seen, as a new run must. */
void rss_suspects_clear(struct rss_suspects *suspects);

/* Releases thread->rss. */
void rss_suspects_forget_thread(struct thread *thread);
