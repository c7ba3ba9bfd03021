/*
 * Accounts for threads by the reports of inherited perf events: their births, switches, samples and
 * ends. Polls are then needed only for the stacks of their waits.
 */
#pragma once

#include "record/source/sampler.h"
#include "target/inherited_events.h"

struct followed_threads {
	struct sampler *sampler;
	struct inherited_settings settings;
	struct thread_part thread_part;
	struct process_part process_part;
	int64_t loss_nsec; /* a switch from before then may have had another after it */
};

void followed_threads_init(struct followed_threads *followed, struct sampler *sampler,
			   const struct inherited_settings *settings);

/* Whether the thread has the events, by inheritance or as one that they were attached to. */
bool followed_threads_cover(const struct followed_threads *followed, const struct thread *thread);
/* The events have been attached to it. */
void followed_threads_note_attached(struct followed_threads *followed, struct thread *thread);
/* They have been removed from all threads, and their reports until then have been taken. */
void followed_threads_note_detached(struct followed_threads *followed, int64_t nsec);
void followed_threads_handle_event(struct followed_threads *followed,
				   const struct process_event *event);

/* Returns whether the report is a sample of a young thread, which no poll could replace. */
bool followed_threads_take_report(struct followed_threads *followed,
				  const struct thread_report *report);
/* Whether the reports tell all that a poll now could. */
bool followed_threads_need_no_poll(const struct followed_threads *followed,
				   const struct thread *thread);
/* For a followed thread that a tick finds running. */
void followed_threads_sample(struct followed_threads *followed, struct thread *thread,
			     const struct schedstat *now);
