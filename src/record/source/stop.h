/* Samples a thread by stopping it briefly. One that is slow to stop is left pending. */
#pragma once

#include "record/source/sampler.h"

struct stop_source;

struct stop_source *stop_source_of(const struct sampler *sampler);

/* How many threads were running at this tick. With several, CPUs may be scarce. */
void stop_set_running_threads(struct stop_source *stops, size_t count);
bool stop_is_pending(struct stop_source *stops, const struct thread *thread);

void stop_sample_running(struct stop_source *stops, struct thread *thread,
			 const struct schedstat *now);
/* For a wait whose stack needs registers that /proc lacks. Returns false if the stop fails. */
bool stop_sample_waiting(struct stop_source *stops, struct thread *thread,
			 const struct blocked_call *call);
/* Whether a thread that was stopped in a wait has only gone back to that same wait. */
bool stop_wait_has_resumed(const struct stop_source *stops, const struct thread *thread,
			   const struct blocked_call *call, const struct schedstat *now);
/* A timed wait that a stop has cut goes on as restart_syscall. This gives back its own number. */
void stop_restore_call(const struct stop_source *stops, const struct thread *thread,
		       struct blocked_call *call);
/* The thread has been read since, so that wait is over. */
void stop_forget_wait(struct stop_source *stops, const struct thread *thread);

/* Samples and releases threads as they stop. Returns true if any is pending at `until_nsec`. */
bool stop_collect(struct stop_source *stops, int64_t until_nsec);
