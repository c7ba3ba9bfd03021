#include "record/account/process_time.h"

void process_account_open(struct process_account *account, pid_t pid, int64_t cpu_nsec)
{
	*account =
		(struct process_account){.pid = pid, .explained_nsec = cpu_nsec, .idle_slot = -1};
}

void process_account_compare(struct process_account *account, int64_t cpu_nsec)
{
	account->unexplained_nsec = cpu_nsec - account->explained_nsec;
}

void process_account_confirm(const struct time_accounting *time, struct process_account *account,
			     int64_t nsec)
{
	int64_t slot = (nsec - KERNEL_TICK_NSEC - time->start_nsec) / time->interval_nsec - 1;
	account->idle_slot = MIN(slot, time->slot);
}

/* This time also makes up for the rounding of ended threads, so that the total is right. */
static void attribute_unseen(struct time_accounting *time, struct process_account *account,
			     const char *marker, int64_t cpu_nsec)
{
	account->unseen_nsec += cpu_nsec;
	if (time->weighting != WEIGH_CPU_TIME)
		return;
	time->rounding_nsec += cpu_nsec;
	int64_t slots = MIN(time->rounding_nsec / time->interval_nsec,
			    howmany(cpu_nsec, time->interval_nsec));
	if (slots <= 0)
		return;
	time->rounding_nsec -= slots * time->interval_nsec;

	/* The time belongs to no known thread, so it stands under tid 0. */
	struct thread_account ended = {.key = {account->pid, 0},
				       .pending_slot = account->unseen_slot};
	const struct raw_stack *stack = NULL;
	if (marker) {
		stack = stack_table_marker(&time->buffer->stacks, marker, false);
		diagnostics_count(&time->buffer->diagnostics, STAT_SAMPLES_UNSEEN, (uint64_t)slots);
	}
	sample_buffer_define_thread(time->buffer, ended.key, "ended threads");
	slots_attribute_latest(time, &ended, running_in(stack), slots);
	account->unseen_slot = ended.pending_slot;
	account->has_samples = true;
}

void process_account_write_off(struct time_accounting *time, struct process_account *account)
{
	int64_t cpu_nsec = MAX(account->unexplained_nsec, 0);
	account->explained_nsec += cpu_nsec;
	account->unexplained_nsec = 0;
	attribute_unseen(time, account, NULL, cpu_nsec);
}

void process_account_add_children(struct time_accounting *time, struct process_account *account,
				  int64_t cpu_nsec)
{
	attribute_unseen(time, account, ENDED_CHILDREN, cpu_nsec);
}
