/*
 * The sampler is what all sources share, and it calls their hooks. A source is one way to see the
 * target: it takes captures, has stacks built from them, and hands those to accounting.
 * Only the sampling thread uses any of this.
 */
#pragma once

#include "base/error.h"
#include "record/source/config.h"
#include "record/source/policy.h"

/* The first member of each source's own struct. */
struct source {
	const struct source_ops *ops;
	struct sampler *sampler;
	int64_t due_nsec;      /* when it wants `work` called; INT64_MAX for never, as at first */
	int64_t patience_nsec; /* for which that can wait for a tick, which saves a wake-up */
};

/* Each hook may be NULL. They are called in the table's order, except for the last two. */
struct source_ops {
	size_t size; /* of its struct, which starts as zeros */
	bool (*is_wanted)(const struct sampler_config *config);
	/* The process table is still empty, so parts can be added. */
	void (*init)(struct source *source);
	/* The target has been found, and the clock is about to start. */
	bool (*start)(struct source *source, struct error *error);

	/* `slots` is 1, plus the ticks that were missed before this one. */
	void (*tick)(struct source *source, int64_t slots);
	void (*work)(struct source *source);
	/* Serves the target until then at the latest. Returns false if nothing is awaited. */
	bool (*wait)(struct source *source, int64_t until_nsec);
	/* Lets go of the threads that it has asked to stop, waiting until then at most. */
	void (*release)(struct source *source, int64_t until_nsec);
	/* Reads the kernel's reports of threads: at each tick, and before each prune. */
	void (*collect)(struct source *source);
	/* About ten times a second for each active process, and before one becomes idle. */
	void (*refresh)(struct source *source, struct process *process);

	/* None of these three polls a thread, as they are called in the middle of other work. */
	void (*saw_running)(struct source *source, struct thread *thread,
			    const struct raw_stack *stack);
	/* The thread stands still for its capture of that time. It may be called by the holder. */
	void (*saw_still)(struct source *source, struct thread *thread, int64_t time_nsec);
	void (*handle_event)(struct source *source, const struct process_event *event);
	/* Writes what it has kept back, before a run ends. */
	void (*end_run)(struct source *source);
	/* After a rotation: writes again the state that a reader of the new run needs. */
	void (*restate)(struct source *source);

	/* Before the last window is cut. */
	void (*finish)(struct source *source);
	/* Every process has been removed. */
	void (*deinit)(struct source *source);
};

struct sampler {
	struct sampler_config config;
	struct sample_buffer buffer;
	struct process_table table;
	struct stack_builder builder;
	struct time_accounting time;
	struct policy policy;
	int64_t now_nsec; /* when the sampling thread last woke */

	struct thread_part thread_accounts;
	struct process_part process_accounts;
	ARRAY(struct source *) sources;
};

/* For the loop. Each of these leaves no event of the process table unhandled. */

/* `table` ends with NULL. */
void sampler_init(struct sampler *sampler, const struct sampler_config *config,
		  const struct source_ops *const table[]);
void sampler_deinit(struct sampler *sampler);
bool sampler_start(struct sampler *sampler, struct error *error);
/* Reads the clock into `now_nsec`, and returns it. */
int64_t sampler_wake(struct sampler *sampler);
void sampler_handle_events(struct sampler *sampler);
void sampler_collect(struct sampler *sampler);
/* Removes the threads that are gone and the processes that have ended. */
void sampler_prune(struct sampler *sampler);

/* Samples the slot that is open in `time`, and closes it. */
void sampler_tick(struct sampler *sampler, int64_t slots);
/* The earliest time at which a source is due. */
int64_t sampler_due(const struct sampler *sampler);
/* The same, after each source's patience. */
int64_t sampler_overdue(const struct sampler *sampler);
void sampler_work(struct sampler *sampler);
void sampler_wait(struct sampler *sampler, int64_t until_nsec);
void sampler_release(struct sampler *sampler, int64_t until_nsec);
void sampler_refresh(struct sampler *sampler, struct process *process);

/* Attributes the time that is certain, before a window is cut. */
void sampler_flush_time(struct sampler *sampler);
/* Before a run ends: calls `end_run`, and attributes all time. */
void sampler_finish_time(struct sampler *sampler);
void sampler_restate(struct sampler *sampler);
void sampler_finish(struct sampler *sampler);

/* For the sources. */

/* It must be wanted, and for a call from `init` stand earlier in the table. */
struct source *sampler_source(const struct sampler *sampler, const struct source_ops *ops);

static inline struct thread_account *sampler_account(const struct sampler *sampler,
						     const struct thread *thread)
{
	return thread_part(thread, sampler->thread_accounts);
}

static inline struct process_account *sampler_process_account(const struct sampler *sampler,
							      const struct process *process)
{
	return process_part(process, sampler->process_accounts);
}

static inline struct thread_history *sampler_history(const struct sampler *sampler,
						     const struct thread *thread)
{
	return policy_history(&sampler->policy, thread);
}

static inline void sampler_count(struct sampler *sampler, enum stat_kind kind, uint64_t amount)
{
	diagnostics_count(&sampler->buffer.diagnostics, kind, amount);
}

/* The stack with which a thread was last seen, or NULL. `context` is the sampler. */
const struct raw_stack *sampler_latest_stack(void *context, pid_t tid);
/* The process's runtimes, ready to be read; or NULL. */
struct runtime_set *sampler_runtimes(struct sampler *sampler, struct process *process);

/* program_prepare, and then the policy's check. */
bool sampler_prepare(struct sampler *sampler, struct thread *thread);
bool sampler_confirm(struct sampler *sampler, struct thread *thread);
/* Also tells accounting. Returns false if the thread is gone. */
bool sampler_read_schedstat(struct sampler *sampler, struct thread *thread,
			    struct schedstat *schedstat);

/* Whether the thread is proven not to have run since it was last observed. */
bool sampler_has_not_run(const struct sampler *sampler, struct thread *thread);
void sampler_note_still(struct sampler *sampler, struct thread *thread, int64_t time_nsec);

/* Whether the place at which a thread waits for a CPU must be kept from getting CPU time. */
bool sampler_tells_queued_apart(const struct sampler *sampler);
/*
 * For a thread that waits for sprof's own CPU: whether it may be sampled where it stands. If it has
 * only just woken, that place has earned no CPU time.
 */
bool sampler_may_sample_beside(const struct sampler *sampler, const struct thread *thread);

void sampler_observe(struct sampler *sampler, struct thread *thread,
		     const struct observation *observation);
/* The stack cannot be had, but the time still counts, under this one frame. */
void sampler_observe_marker(struct sampler *sampler, struct thread *thread, const char *marker,
			    const struct schedstat *schedstat);

static inline void sampler_observe_running(struct sampler *sampler, struct thread *thread,
					   const struct raw_stack *stack,
					   const struct schedstat *schedstat)
{
	sampler_observe(sampler, thread,
			&(struct observation){running_in(stack), *schedstat, .stable = false});
}

static inline void sampler_observe_waiting(struct sampler *sampler, struct thread *thread,
					   const struct raw_stack *stack, long syscall,
					   const struct schedstat *schedstat)
{
	sampler_observe(
		sampler, thread,
		&(struct observation){waiting_in(stack, syscall), *schedstat, .stable = true});
}
