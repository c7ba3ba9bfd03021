/*
 * What the sampling thread hands to the writer thread: the records of model/window.h, but with
 * nothing in them that belongs to one run. The writer thread gives out each run's ids.
 */
#pragma once

#include "model/diagnostics.h"
#include "model/window.h"
#include "record/writer/raw_stack.h"
#include "target/syscalls.h"

struct thread_key {
	pid_t pid;
	pid_t tid;
};

/* It is its own key, so it has no padding. */
struct raw_activity {
	const struct raw_stack *stack;
	struct thread_key thread;
	uint16_t state;	 /* enum state */
	uint16_t queued; /* a running thread was ready, but had no CPU */
	int32_t syscall; /* the number of the call that a waiting thread is in, or NO_SYSCALL */
};

static inline struct raw_activity running_in(const struct raw_stack *stack)
{
	return (struct raw_activity){.stack = stack, .state = STATE_RUNNING, .syscall = NO_SYSCALL};
}

static inline struct raw_activity queued_in(const struct raw_stack *stack)
{
	return (struct raw_activity){
		.stack = stack, .state = STATE_RUNNING, .queued = true, .syscall = NO_SYSCALL};
}

static inline struct raw_activity waiting_in(const struct raw_stack *stack, long syscall)
{
	return (struct raw_activity){
		.stack = stack, .state = STATE_WAITING, .syscall = (int32_t)syscall};
}

static inline bool activity_has_cpu(const struct raw_activity *activity)
{
	return activity->state == STATE_RUNNING && !activity->queued;
}

struct raw_timed_sample {
	int64_t ts_usec;
	struct raw_activity activity;
	uint64_t count;
};

/* Bytes of resident memory, and who touched them. */
struct raw_charge {
	struct thread_key thread;
	const struct raw_stack *stack;
	uint64_t bytes;
	bool estimated;
};

struct raw_growth {
	int64_t ts_usec;
	struct raw_charge charge;
};

struct raw_page_change {
	int64_t ts_usec;
	struct raw_charge charge;
	bool released;
	int64_t age_usec;
};

struct raw_heap_event {
	int64_t ts_usec;
	uint64_t serial; /* not 0; an allocation keeps it from run to run */
	bool is_free;
	bool at_exit;
	bool carried;
	struct thread_key thread;
	const struct raw_stack *stack;
	const char *allocator; /* a static string */
	uint64_t size;
	uint64_t bytes;
};

struct raw_lock_wait {
	struct thread_key thread;
	pid_t owner_pid;
	pid_t owner_tid;
	uint64_t address;
	const struct raw_stack *stack; /* for its `waits_on` */
	bool deadlocked;
	bool timed;
};

/* It is its own key, so it has no padding. */
struct raw_holding {
	struct raw_activity waiter;
	struct raw_activity holder;	 /* its thread may be all zeros */
	const struct raw_stack *through; /* for its `waits_on`; or NULL */
	uint64_t deadlocked;
};

struct raw_listed_task {
	struct raw_activity activity;
	const char *kind; /* a static string */
	char *name;	  /* owned, or NULL */
	uint64_t id;
	uint64_t awaited_by;
	const struct raw_stack *creator; /* or NULL */
};

struct raw_loop_block {
	int64_t ts_usec;
	int64_t duration_usec;
	struct raw_activity activity;
};

struct thread_definition {
	struct thread_key key;
	char *name;
};

enum batch_kind {
	BATCH_PREVIEW, /* only frames and notices, ahead of their window */
	BATCH_WINDOW,
	BATCH_LAST_WINDOW, /* of its run */
};

struct batch {
	enum batch_kind kind;
	int64_t run_start_unix_usec;
	raw_frame_list new_frames;
	notice_list notices;

	ARRAY(struct thread_definition) threads; /* renames too */
	ARRAY(struct run_process) processes;
	int64_t start_usec;
	int64_t end_usec;
	struct table counts; /* by struct raw_activity */
	ARRAY(struct raw_timed_sample) timed;
	ARRAY(struct memory_level) levels;
	ARRAY(struct raw_growth) growth;
	ARRAY(struct raw_page_change) pages;
	ARRAY(struct raw_heap_event) heap;
	struct table holders; /* counts by struct raw_holding */
	struct table tasks;   /* counts by struct raw_activity */
	ARRAY(struct raw_loop_block) loop_blocks;
	ARRAY(struct raw_lock_wait) locks;
	ARRAY(struct thread_key) gil_holders;
	ARRAY(struct raw_listed_task) task_list;
	struct stats stats;
	uint64_t frames_in_new_stacks;

	bool was_swept; /* so images may have lost their last use */
	struct stack_garbage garbage;
	struct run_ending ending; /* with the last window */
};

struct batch *batch_create(void);
void batch_destroy(struct batch *batch);

/* What it takes to write, in the allowance's units. */
uint64_t batch_work(const struct batch *batch);
