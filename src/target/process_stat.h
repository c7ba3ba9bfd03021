/* A process as /proc/PID/stat shows it, which any user may read. */
#pragma once

#include "target/resource_usage.h"

#include <stdbool.h>
#include <sys/types.h>

enum { PROCESS_NAME_SIZE = 64 };

struct process_stat {
	char name[PROCESS_NAME_SIZE];
	pid_t parent_pid;
	int64_t start_nsec; /* by the monotonic clock, to within 5 ms */
	bool is_kernel_thread;
	bool is_before_exec; /* so its name is still its parent's */
	bool is_exiting;     /* its only thread has given up its memory */
	bool has_ended;	     /* all of it has exited, but its parent has not collected it */
	bool ignores_children;
	/* The times are rounded down to 10 ms. */
	struct resource_usage own;
	struct resource_usage children;
};

/* Returns false with errno set. The id of any thread gives that thread's start. */
bool process_stat_read(pid_t pid, struct process_stat *stat);
/* The exact total of a child of sprof's that has ended, with the children that it collected. */
bool process_read_final_usage(pid_t pid, struct resource_usage *usage);
