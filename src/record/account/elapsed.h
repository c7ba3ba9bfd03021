/*
 * Divides a thread's elapsed time into waiting, queued and on a CPU. Ticks tell waiting from
 * running. Which slots were queued shows only afterwards, as the kernel adds a stay in the run
 * queue to schedstat when it ends (sched_info_arrive).
 */
#pragma once

#include "record/account/slots.h"

int64_t elapsed_pending_queued_slots(const struct time_accounting *time,
				     const struct thread_account *account);

/* Attributes the slots before `slot`, in which the next observation is made. */
void elapsed_attribute_until(struct time_accounting *time, struct thread_account *account,
			     const struct observation *next, int64_t slot);
/* Attributes, of the slots through `slot`, those that schedstat can no longer show as queued. */
void elapsed_flush(struct time_accounting *time, struct thread_account *account, int64_t slot);
/* Attributes all slots through `slot` to the latest observation. */
void elapsed_finish(struct time_accounting *time, struct thread_account *account, int64_t slot);
/* For the slots through `slot`, in which polls found the thread running but got no stack. */
void elapsed_attribute_unobserved(struct time_accounting *time, struct thread_account *account,
				  int64_t slot);
/* The kernel has told what the thread did in the slots before `slot`. */
void elapsed_attribute_reported(struct time_accounting *time, struct thread_account *account,
				struct raw_activity activity, int64_t slot);

/* For the first reading: time before the start has no slots, and must not take later ones. */
void elapsed_forget_before_start(const struct time_accounting *time, struct thread_account *account,
				 int64_t now_nsec);
/* More of its slots were counted as on a CPU than its CPU time explains. */
bool elapsed_has_too_much_cpu(const struct time_accounting *time,
			      const struct thread_account *account);
