/*
 * The accounts of threads and processes, and how their slots become samples. Time is cut into
 * slots of one interval, and each is attributed to one stack at most. Only this folder writes here.
 */
#pragma once

#include "base/clock.h"
#include "base/random.h"
#include "record/account/stack_queue.h"
#include "record/writer/buffer.h"
#include "target/schedstat.h"

/*
 * The kernel adds to a running thread's CPU time at its own ticks (update_curr), of which there
 * are at least 100 a second.
 */
#define KERNEL_TICK_NSEC (10 * NSEC_PER_MSEC)
#define LONGEST_CPU_LAG_NSEC (10 * KERNEL_TICK_NSEC)

/* What one sample stands for. */
enum weighting {
	WEIGH_NOTHING,
	WEIGH_ELAPSED_TIME,
	WEIGH_CPU_TIME,
	WEIGH_GIL_TIME,
};

struct tick {
	int64_t slot;
	int64_t nsec;
};

struct slot_range {
	int64_t first;
	int64_t end;
};

struct time_accounting {
	struct sample_buffer *buffer;
	enum weighting weighting;
	int64_t interval_nsec;
	int64_t start_nsec;
	int64_t end_nsec;
	int64_t slot; /* of the latest tick */
	int64_t tick_nsec;
	struct tick previous_tick;
	struct slot_range suspension; /* the latest long stretch without a tick */
	int64_t resumed_nsec;	      /* when it ended */
	int64_t open_slot;	      /* the first whose tick can see a thread that is found now */
	struct random random;
	ARRAY(int64_t) remainders; /* CPU time of ended threads that was short of a sample */
	int64_t rounding_nsec; /* CPU time of all that has ended, less what its samples stand for */
	int64_t uncounted_queued_nsec; /* less than a microsecond */
};

/* Checks the threads' CPU times against the process's clock, which is their sum. */
struct process_account {
	pid_t pid;
	bool has_samples;	  /* of time without a thread */
	int64_t explained_nsec;	  /* by the threads' readings, and by threads that are gone */
	int64_t unexplained_nsec; /* at the last comparison, less what idle threads showed since */
	int64_t unseen_nsec;	  /* of threads and children that ended before they were read */
	int64_t unseen_slot;	  /* the first that time without a thread may be given */
	int64_t idle_slot;	  /* through which the idle threads are known to have waited */
};

/* What a thread was found doing. A queued activity's stack has earned no CPU time. */
struct observation {
	struct raw_activity activity; /* without its thread; its stack may be NULL */
	struct schedstat schedstat;
	bool stable; /* while schedstat stays the same, so does the activity */
};

struct thread_account {
	struct thread_key key;
	struct process_account *process;
	bool has_samples;

	struct observation latest; /* its stack is NULL before the first */
	int64_t changed_slot;	   /* when it was made */
	int64_t seen_slot;	   /* when it was last known to hold */
	int64_t doubted_slot;	   /* if later: when it showed no progress after a long gap */
	int64_t alive_slot;	   /* when the thread was last known to exist */
	int64_t exit_slot;	   /* the first after its exit, or 0 if that is unknown */
	const struct raw_stack *last_running; /* or NULL */
	struct raw_activity last_wait;	      /* its stack may be NULL */
	int64_t last_wait_slot;		      /* in which it ended */
	int waits_until_usual;	     /* after so many more like it, it stands for unseen ones */
	struct slot_range unwatched; /* it ran while sprof was suspended */
	struct stack_queue *queue;   /* borrowed; NULL unless perf events sample it */

	/* The latest readings, which may be newer than the observation's. */
	int64_t cpu_nsec;
	int64_t queued_nsec;
	int64_t cpu_read_nsec;
	bool is_estimate;
	int late_readings; /* set aside since the latest observation */

	int64_t pending_slot;	 /* the first that is not attributed */
	int64_t running_slots;	 /* attributed since the latest observation, queued ones too */
	int64_t head_start_nsec; /* less what it has passed on */
	bool has_passed_on;
	int64_t attributed_cpu_nsec;
	int64_t attributed_queued_nsec;
	int64_t overdue_queued_slots; /* not for slots that had a CPU to make up for */
	bool wakes_late;	      /* its last wait ended in the run queue */
	int64_t pending_gil_slots;
};

/* It was last seen in a wait, and no reading since has shown that it ran. */
static inline bool thread_account_waits(const struct thread_account *account)
{
	return account->latest.stable && account->latest.activity.state == STATE_WAITING;
}

static inline int64_t slots_pending_cpu(const struct time_accounting *time,
					const struct thread_account *account)
{
	return (account->cpu_nsec - account->attributed_cpu_nsec) / time->interval_nsec;
}

static inline int64_t clamp_slots(int64_t slots, int64_t most)
{
	return MAX(MIN(slots, most), 0);
}

int64_t slots_random_part(struct time_accounting *time);

/*
 * A slot's two random moments, from its start. The kernel's reports are not taken at the tick, when
 * sprof itself keeps a thread off a CPU, but shortly before. Were they far apart, a thread that a
 * tick has seen and the one that succeeds it could both get the slot.
 */
struct slot_moments {
	int64_t tick_nsec;
	int64_t report_nsec;
};

struct slot_moments slot_moments(int64_t start_nsec, int64_t interval_nsec, int64_t slot);
/* How many slots have passed, each at its moment for reports. */
int64_t slots_passed(const struct time_accounting *time, int64_t nsec);
/* The first slot whose tick came, or would have come, after this time. */
int64_t slots_first_after(const struct time_accounting *time, int64_t nsec);

/*
 * Gives the next slots to an activity. Those on a CPU take the queue's stacks first, and the other
 * unwatched ones get no stack.
 */
void slots_attribute(struct time_accounting *time, struct thread_account *account,
		     struct raw_activity activity, int64_t slots);
/* The same where only some slots get a sample, of which the latest ones do. */
void slots_attribute_latest(struct time_accounting *time, struct thread_account *account,
			    struct raw_activity activity, int64_t slots);
