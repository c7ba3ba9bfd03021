/*
 * Checks a process's CPU clock against its threads' times. In CPU mode, what no thread explains
 * becomes samples under tid 0.
 */
#pragma once

#include "record/account/slots.h"

/* `cpu_nsec` is what the process had used before it was recorded. */
void process_account_open(struct process_account *account, pid_t pid, int64_t cpu_nsec);
/* Sets `unexplained_nsec` from a reading of the process's clock. */
void process_account_compare(struct process_account *account, int64_t cpu_nsec);
/* The clock shows no run of an idle thread until this time, or until the kernel tick before it. */
void process_account_confirm(const struct time_accounting *time, struct process_account *account,
			     int64_t nsec);
/* Attributes what is unexplained to threads that ended before they could be read. */
void process_account_write_off(struct time_accounting *time, struct process_account *account);
/* The same for CPU time that only the process's total for its ended children shows. */
void process_account_add_children(struct time_accounting *time, struct process_account *account,
				  int64_t cpu_nsec);
