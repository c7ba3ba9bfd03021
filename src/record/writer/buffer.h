/*
 * The sample buffer: where the sampling thread puts its results until they are cut into a batch.
 * Nothing here blocks, symbolizes or writes. Times in nanoseconds are the monotonic clock's.
 */
#pragma once

#include "base/clock.h"
#include "record/writer/batch.h"

struct sample_buffer {
	struct stack_table stacks;
	struct diagnostics diagnostics;
	struct batch *batch;
	struct allowance allowance;

	int64_t interval_usec;
	bool keeps_times;
	uint64_t samples; /* over all runs */
	int64_t run_start_nsec;
	int64_t run_start_unix_usec;
	struct map latest_timed; /* by thread: one more than the index of its last timed sample */
};

void sample_buffer_init(struct sample_buffer *buffer, int64_t interval_usec, bool keep_times);
/* After the writer thread has finished. */
void sample_buffer_deinit(struct sample_buffer *buffer);
/* Sets when the first run starts, by the monotonic clock and by the wall clock. */
void sample_buffer_start(struct sample_buffer *buffer, int64_t nsec, int64_t unix_nsec);

/* Defines or renames a thread. One that has ended keeps its name for one more run. */
void sample_buffer_define_thread(struct sample_buffer *buffer, struct thread_key thread,
				 const char *name);
void sample_buffer_define_process(struct sample_buffer *buffer, const struct run_process *process);

/* `count` samples one interval apart, the first of them at `nsec`. */
void sample_buffer_add_samples(struct sample_buffer *buffer, const struct raw_activity *activity,
			       int64_t nsec, uint64_t count);
/* A growth record refers to its level by the time, so this gives one that no level has yet. */
int64_t sample_buffer_level_time(const struct sample_buffer *buffer, int64_t nsec);
void sample_buffer_add_level(struct sample_buffer *buffer, struct memory_level level);
void sample_buffer_add_growth(struct sample_buffer *buffer, struct raw_growth growth);
void sample_buffer_add_page_change(struct sample_buffer *buffer, struct raw_page_change change);
void sample_buffer_add_heap_event(struct sample_buffer *buffer, int64_t nsec,
				  struct raw_heap_event event);
void sample_buffer_add_holding(struct sample_buffer *buffer, const struct raw_holding *holding,
			       uint64_t count);
void sample_buffer_add_task_samples(struct sample_buffer *buffer,
				    const struct raw_activity *activity, uint64_t count);
void sample_buffer_add_loop_block(struct sample_buffer *buffer, int64_t start_nsec,
				  int64_t end_nsec, struct raw_activity activity);

/* Moves the whole microseconds of `*nsec` to a stat, and leaves the rest for the next time. */
static inline void sample_buffer_count_usec(struct sample_buffer *buffer, enum stat_kind kind,
					    int64_t *nsec)
{
	diagnostics_count(&buffer->diagnostics, kind, (uint64_t)(*nsec / NSEC_PER_USEC));
	*nsec %= NSEC_PER_USEC;
}

/* These three are for a dump. The buffer takes over the task's name. */
void sample_buffer_add_listed_task(struct sample_buffer *buffer, struct raw_listed_task task);
void sample_buffer_add_gil_holder(struct sample_buffer *buffer, struct thread_key thread);
void sample_buffer_add_lock_wait(struct sample_buffer *buffer, struct raw_lock_wait wait);

/* The caller owns each of these batches. A preview is NULL if there is nothing new. */
struct batch *sample_buffer_cut_preview(struct sample_buffer *buffer);
struct batch *sample_buffer_cut_window(struct sample_buffer *buffer, int64_t nsec);
/* Also sweeps the stacks of retired images. */
struct batch *sample_buffer_cut_and_sweep(struct sample_buffer *buffer, int64_t nsec);
/* Also sweeps all stacks, and starts the next run. */
struct batch *sample_buffer_cut_run(struct sample_buffer *buffer, int64_t nsec,
				    struct run_ending ending);
