/* One thread as /proc shows it, read without disturbing it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* How many more descriptors may stay open. Beyond it, a file is opened for each read. */
struct fd_budget {
	long left;
};

/* Raises sprof's own limit. Call it after any launch, and before threads are started. */
struct fd_budget fd_budget_claim(void);

struct task {
	pid_t pid;
	pid_t tid;
	struct fd_budget *budget;
	int schedstat_fd;
	int syscall_fd;
};

/* It changes whenever the thread gets a CPU, but not steadily while the thread has one. */
struct schedstat {
	int64_t cpu_nsec;
	int64_t queued_nsec;
	int64_t turns; /* 0 if it has never run, or the kernel keeps no count */
};

enum { NO_SYSCALL = -1 };

/* Where a waiting thread is. */
struct task_call {
	long number; /* NO_SYSCALL in a page fault or a job stop */
	uint64_t arguments[6];
	uint64_t sp;
	uint64_t pc;
};

enum task_state {
	TASK_RUNNING, /* or ready to */
	TASK_WAITING,
	TASK_GONE,
	TASK_FORBIDDEN,
};

void task_init(struct task *task, pid_t pid, pid_t tid, struct fd_budget *budget);
void task_deinit(struct task *task);
/* Gives back the descriptor that an idle thread does not need. */
void task_rest(struct task *task);

/* Reads one of the thread's short files, and keeps it open in `*kept_fd` if the budget allows. */
bool task_read_file(const struct task *task, int *kept_fd, const char *name, char *text,
		    size_t size);
void task_close_file(const struct task *task, int *fd);

/* Returns false if the thread is gone. */
bool task_read_schedstat(struct task *task, struct schedstat *schedstat);
enum task_state task_read_call(struct task *task, struct task_call *call);
/* Slower, and never forbidden. */
enum task_state task_read_state(const struct task *task);
/* By anyone but the calling thread. */
bool task_is_traced(const struct task *task);
/* A new string, or NULL. */
char *task_read_name(const struct task *task);

static inline bool schedstat_proves_still(const struct schedstat *then, const struct schedstat *now)
{
	return then->turns > 0 && then->turns == now->turns && then->cpu_nsec == now->cpu_nsec;
}
