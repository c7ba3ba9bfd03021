/* Follows resident memory, and charges its growth to the stacks that took the page faults. */
#pragma once

#include "record/sampler.h"

/* The run's memory_interval_usec: the longest time from one poll to the next. */
enum { RSS_INTERVAL_USEC = 10000 };

struct rss_tracker *rss_tracker_create(struct sampler *sampler);
void rss_tracker_destroy(struct rss_tracker *tracker);

/*
 * Called after every tick, and whenever the time that it last returned has come. In heap mode
 * there are no ticks: visit_thread() then brings a thread's stack to rss_tracker_saw_running().
 */
int64_t rss_tracker_poll(struct rss_tracker *tracker, int64_t nsec);
/* The last poll of a recording. */
void rss_tracker_finish(struct rss_tracker *tracker);

/* The thread was caught running, in thread->last_running. */
void rss_tracker_saw_running(struct rss_tracker *tracker, struct thread *thread);

/* Before it is removed. `ended` is false when sprof merely leaves. */
void rss_tracker_forget_process(struct rss_tracker *tracker, struct process *process, bool ended);

/* A new run has started. Threads already have their new ids. */
void rss_tracker_carry(struct rss_tracker *tracker);
