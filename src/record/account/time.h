/*
 * Time accounting: turns observations of threads into sample counts that add up to the time that
 * passed, or to the CPU time that was used. Time is cut into slots of one interval, and each slot
 * is attributed to one stack at most. Only time.c writes the structs here.
 */
#pragma once

#include "base/random.h"
#include "record/account/stack_queue.h"
#include "record/writer/buffer.h"
#include "target/schedstat.h"

/* What one sample stands for. */
enum weighting {
	WEIGH_NOTHING,
	WEIGH_ELAPSED_TIME,
	WEIGH_CPU_TIME,
	WEIGH_GIL_TIME,
};

struct time_accounting {
	struct sample_buffer *buffer;
	enum weighting weighting;
	int64_t interval_nsec;
	int64_t start_nsec;
	int64_t slot;	   /* of the latest tick */
	int64_t open_slot; /* the first whose tick can see a thread that is found now */
	struct random random;
	ARRAY(int64_t) remainders; /* CPU time of ended threads that was short of a sample */
};

/* Checks the threads' CPU times against the process's clock, which is their sum. */
struct process_account {
	pid_t pid;
	int64_t explained_nsec;	  /* by the threads' readings, and by threads that are gone */
	int64_t unexplained_nsec; /* at the last comparison, less what idle threads showed since */
	int64_t ended_cpu_nsec;	  /* of threads that ended unobserved, short of a sample */
	int64_t ended_threads_slot; /* the first that their time may be given */
};

/* What a thread was found doing. */
struct observation {
	struct raw_activity activity; /* without its thread; its stack may be NULL */
	struct schedstat schedstat;
	bool stable; /* while schedstat stays the same, so does the activity */
};

struct thread_account {
	struct thread_key key;
	struct process_account *process;

	struct observation latest;	      /* its stack is NULL before the first */
	int64_t changed_slot;		      /* when it was made */
	int64_t seen_slot;		      /* when it was last known to hold */
	int64_t alive_slot;		      /* when the thread was last known to exist */
	const struct raw_stack *last_running; /* or NULL */
	struct stack_queue *queue;	      /* borrowed; NULL unless perf events sample it */

	int64_t cpu_nsec; /* the latest reading, which may be newer than the observation's */
	int64_t cpu_read_nsec;

	int64_t pending_slot; /* the first that is not attributed */
	int64_t attributed_cpu_nsec;
	int64_t pending_gil_slots;
};

void time_accounting_init(struct time_accounting *time, struct sample_buffer *buffer,
			  enum weighting weighting, int64_t interval_nsec, struct random random);
void time_accounting_deinit(struct time_accounting *time);
/* Sets when slot 0 begins. */
void time_accounting_start(struct time_accounting *time, int64_t nsec);
/* A thread found between these two calls counts from this slot; after them, from the next. */
void time_accounting_open_slot(struct time_accounting *time, int64_t slot);
void time_accounting_close_slot(struct time_accounting *time);

/* `cpu_nsec` is what the process had used before the recording. */
void process_account_open(struct time_accounting *time, struct process_account *account, pid_t pid,
			  int64_t cpu_nsec);
/* Sets `unexplained_nsec` from a reading of the process's clock. */
void process_account_compare(struct process_account *account, int64_t cpu_nsec);
/* Attributes what is unexplained to threads that ended before they could be read. */
void process_account_write_off(struct time_accounting *time, struct process_account *account);

/* The CPU time of a thread that `is_new` counts from zero, and otherwise from `first`. */
void thread_account_open(struct time_accounting *time, struct thread_account *account,
			 struct process_account *process, pid_t tid, const struct schedstat *first,
			 bool is_new, int64_t now_nsec);
/* Running slots go to the queue's stacks first, as long as it is set. */
void thread_account_set_queue(struct thread_account *account, struct stack_queue *queue);
/* Takes each reading of the thread's CPU time. */
void thread_account_note_cpu(struct thread_account *account, int64_t cpu_nsec, bool is_idle,
			     int64_t now_nsec);
void thread_account_note_gil(struct thread_account *account, int64_t slots);
/* The thread exists in this slot, whether or not it could be observed. */
void thread_account_note_alive(struct time_accounting *time, struct thread_account *account);

void thread_account_observe(struct time_accounting *time, struct thread_account *account,
			    const struct observation *observation);
/* The latest observation is proven to hold through this slot. */
void thread_account_confirm(struct time_accounting *time, struct thread_account *account,
			    int64_t slot);
/* The thread has run until this slot: gives each queued stack its time, and no more. */
void thread_account_drain_queue(struct time_accounting *time, struct thread_account *account);
/* The thread has run since the latest observation, which is thus no longer stable. */
void thread_account_invalidate(struct thread_account *account);

/* Attributes what is certain, before a window is cut. */
void thread_account_flush(struct time_accounting *time, struct thread_account *account,
			  bool is_idle);
/* Attributes everything, before a run ends. */
void thread_account_finish(struct time_accounting *time, struct thread_account *account,
			   bool is_gone);
/* Finishes the account of a thread that is gone, and releases its stacks. */
void thread_account_close(struct time_accounting *time, struct thread_account *account);
