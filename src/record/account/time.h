/*
 * Time accounting: turns observations of threads into sample counts that add up to the time that
 * passed, or to the CPU time that was used.
 */
#pragma once

#include "record/account/slots.h"

void time_accounting_init(struct time_accounting *time, struct sample_buffer *buffer,
			  enum weighting weighting, int64_t interval_nsec, struct random random);
void time_accounting_deinit(struct time_accounting *time);
/* Sets when slot 0 begins, and when the last one ends at the latest. */
void time_accounting_start(struct time_accounting *time, int64_t nsec, int64_t end_nsec);
/* A thread found between these two calls counts from this slot; after them, from the next. */
void time_accounting_open_slot(struct time_accounting *time, int64_t slot, int64_t now_nsec);
void time_accounting_close_slot(struct time_accounting *time);
/* Whether this tick is the first after sprof was suspended. */
bool time_accounting_has_just_resumed(const struct time_accounting *time);

/* A thread's times count from its birth. With 0 for that, they count from `first` and from now. */
void thread_account_open(struct time_accounting *time, struct thread_account *account,
			 struct process_account *process, pid_t tid, const struct schedstat *first,
			 int64_t born_nsec, int64_t now_nsec);
/* Running slots go to the queue's stacks first, as long as it is set. */
void thread_account_set_queue(struct thread_account *account, struct stack_queue *queue);
/* Takes each reading of the thread's schedstat. */
void thread_account_note_times(struct time_accounting *time, struct thread_account *account,
			       const struct schedstat *schedstat, bool is_idle, int64_t now_nsec);
void thread_account_note_gil(struct thread_account *account, int64_t slots);
/* The thread exists in this slot, whether or not it could be observed. */
void thread_account_note_alive(struct time_accounting *time, struct thread_account *account);
/* These two take the exact times that the kernel reports. */
void thread_account_note_birth(const struct time_accounting *time, struct thread_account *account,
			       int64_t nsec);
void thread_account_note_exit(struct time_accounting *time, struct thread_account *account,
			      int64_t nsec);

/* Whether the totals show time without a CPU that no slot has been given yet. */
bool thread_account_was_off_cpu(const struct time_accounting *time,
				const struct thread_account *account);
/* Where it has run, for time that no later observation takes. */
void thread_account_note_stack(struct thread_account *account, const struct raw_stack *stack);
/* It has slept since it was seen running, so it was queued where it sleeps and not there. */
void thread_account_note_sleep(struct thread_account *account);

/* The wait that was observed last has this stack, for all of it that is still pending. */
void thread_account_relabel_wait(struct thread_account *account, const struct raw_stack *stack);

void thread_account_observe(struct time_accounting *time, struct thread_account *account,
			    const struct observation *observation);
/*
 * The kernel has reported that the thread did this until then, and `times` are added up from such
 * reports.
 */
void thread_account_follow(struct time_accounting *time, struct thread_account *account,
			   struct raw_activity activity, const struct schedstat *times,
			   int64_t nsec);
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
