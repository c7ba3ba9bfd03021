/* One thread as /proc shows it, read without disturbing it. */
#pragma once

#include "target/fd_budget.h"
#include "target/schedstat.h"
#include "target/syscalls.h"

#include <sys/types.h>

struct thread_files {
	pid_t pid;
	pid_t tid;
	struct fd_budget *budget;
	int schedstat_fd;
	int syscall_fd;
	int stat_fd;
};

/* Where a waiting thread is. */
struct blocked_call {
	long number; /* NO_SYSCALL in a page fault or a job stop */
	uint64_t arguments[6];
	uint64_t sp;
	uint64_t pc;
};

enum thread_state {
	THREAD_RUNNING, /* or ready to */
	THREAD_WAITING,
	THREAD_GONE,
	THREAD_FORBIDDEN,
	THREAD_UNKNOWN, /* sprof is short of descriptors or memory */
};

struct thread_stat {
	int cpu;	 /* that it has, waits for or last had; -1 if nothing could be read */
	bool is_running; /* or ready to */
	int64_t minor_faults;
	int64_t system_nsec; /* an estimate from the kernel's ticks */
};

void thread_files_init(struct thread_files *files, pid_t pid, pid_t tid, struct fd_budget *budget);
void thread_files_deinit(struct thread_files *files);
/* Closes the files that an idle thread does not need. */
void thread_files_make_idle(struct thread_files *files);

/* Reads one of the thread's short files, and keeps it open in `*kept_fd` if the budget allows. */
bool thread_files_read(const struct thread_files *files, int *kept_fd, const char *name, char *text,
		       size_t size);
void thread_files_close(const struct thread_files *files, int *fd);

/* Returns false if the thread is gone, or if errno is a shortage. */
bool thread_files_read_schedstat(struct thread_files *files, struct schedstat *schedstat);
enum thread_state thread_files_read_call(struct thread_files *files, struct blocked_call *call);
/* Slower, and never forbidden. */
enum thread_state thread_files_read_state(const struct thread_files *files);
struct thread_stat thread_files_read_stat(struct thread_files *files);
/*
 * For a thread that waits for the caller's CPU: whether it had that until the caller took it.
 * A kernel that does not tell (CONFIG_SCHED_DEBUG) gives true.
 */
bool thread_files_was_preempted_by_caller(const struct thread_files *files);
/* By anyone but the calling thread. */
bool thread_files_is_traced(const struct thread_files *files);
/* One for each sleep and each stop so far; or -1. */
int64_t thread_files_read_voluntary_switches(const struct thread_files *files);
/* A new string, or NULL. */
char *thread_files_read_name(const struct thread_files *files);
