/* What sampling has shown of one thread, as far as it bears on the method. All zeros is nothing. */
#pragma once

#include "base/random.h"
#include "target/schedstat.h"

struct thread_history {
	uint64_t execs;
	bool is_followed; /* by inherited events */
	bool was_beside;  /* on the sampling thread's CPU, at its latest hold */
	bool has_runtime_frames;
	unsigned alternating_samples; /* for so many more, it may enter and leave a runtime */
	unsigned samples_per_exit;    /* what its latest exit from the runtime added to those */
	bool has_large_stack;	      /* for which a held sample of the first size was too small */
	int64_t deep_until_nsec;
	int64_t ringless_until_nsec;
	int64_t unholdable_until_nsec;
	unsigned failed_holds; /* in a row */

	struct schedstat period_start;
	bool suits_periodic_event;
	bool has_long_timeslices;  /* beside the delay of a hold */
	unsigned skipped_percent;  /* of its ticks, since it mostly waits for a CPU */
	int64_t queued_timeslices; /* while it has no more than these, it has no CPU */

	int64_t minor_faults, faults_nsec; /* as last read, and when */
	unsigned holds_among_entries;	   /* so many more are taken to fall among kernel entries */

	bool has_kernel_time;
	int kernel_score; /* rises with samples that the kernel withheld, and falls with others */
	unsigned stops_left; /* before perf events are tried again */
	unsigned stops_next_time;
};

/* Takes each reading of a thread that runs, or is ready to. */
void history_note_schedstat(struct thread_history *history, const struct schedstat *now,
			    int64_t interval_nsec);
void history_set_followed(struct thread_history *history, bool is_followed);
void history_set_beside(struct thread_history *history, bool is_beside);
void history_note_runtime_frames(struct thread_history *history, bool has_frames);
/* Whether it has left its runtime at many of its latest samples. */
bool history_alternates_often(const struct thread_history *history);
void history_note_large_stack(struct thread_history *history);
void history_note_deep_stack(struct thread_history *history, int64_t now_nsec);
void history_note_refused_ring(struct thread_history *history, int64_t now_nsec);

/* The thread was found without a CPU, after this reading. */
void history_note_queued(struct thread_history *history, const struct schedstat *before);
bool history_is_queued(const struct thread_history *history, const struct schedstat *now);
/* A shot interrupts the thread's CPU, whoever has it, so one that mostly queues gets fewer. */
bool history_skips_tick(const struct thread_history *history, struct random *random);

void history_note_faults(struct thread_history *history, int64_t minor_faults, int64_t now_nsec);
/* A hold has found it returning from a system call. */
void history_note_held_in_call(struct thread_history *history);
/* By either of those two signs. */
bool history_enters_kernel_often(const struct thread_history *history);

void history_note_hold(struct thread_history *history);
/* After `limit` failures in a row, holds are given up for a while; then it returns true. */
bool history_note_failed_hold(struct thread_history *history, unsigned limit, int64_t now_nsec);

/* These follow a user who gets no perf samples of time in the kernel. */
void history_note_user_time(struct thread_history *history);
/* Returns whether there is so much of it that stops should take over. */
bool history_note_kernel_time(struct thread_history *history);
void history_begin_stops(struct thread_history *history);
void history_note_stop(struct thread_history *history);
