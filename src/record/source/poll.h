/*
 * Polls one thread. A waiting one is read through /proc, between two readings of its schedstat.
 * A running one is sampled by the method that the policy chooses.
 */
#pragma once

#include "record/source/sampler.h"

struct poll_source;

struct poll_source *poll_source_of(const struct sampler *sampler);

/* A thread that is slow to stop is left pending, until sampler_release. */
void poll_thread(struct poll_source *poll, struct thread *thread);
/* The same as part of a tick, which also releases what has stopped and checks the name. */
void poll_thread_in_tick(struct poll_source *poll, struct thread *thread);

/* Until when ticks leave the thread alone, since perf events keep what they would find. */
int64_t poll_due_nsec(const struct poll_source *poll, const struct thread *thread);

/* For how long a thread needs no poll, unless it switches. */
int64_t poll_span_nsec(struct poll_source *poll, struct thread *thread);
/* Accounts for such a span, in which it did not switch. Returns false if it needs a poll now. */
bool poll_catch_up(struct poll_source *poll, struct thread *thread);
