/*
 * The calls through which the recorder sees a target: /proc, memory, ptrace, perf events and
 * clocks. Most are the system call of that name, with its results and errno. The recorder's tests
 * link a scripted kernel in place of kernel.c, so any new way to see a target belongs here.
 */
#pragma once

#include "base/array.h"
#include "base/random.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

struct perf_event_attr;
struct pollfd;
struct rusage;

typedef ARRAY(pid_t) pid_list;

/* The descriptor is closed with close(). */
int kernel_open(const char *path, int flags);
ssize_t kernel_read(int fd, void *buffer, size_t size);
ssize_t kernel_pread(int fd, void *buffer, size_t size, off_t offset);
int kernel_ioctl(int fd, unsigned long request, void *argument);
int kernel_stat(const char *path, struct stat *file);
ssize_t kernel_readlink(const char *path, char *buffer, size_t size);
/* pidfd_getfd. */
int kernel_copy_fd(pid_t pid, int fd);
/* Appends the numbered entries of a folder. Returns false if it cannot be opened. */
bool kernel_list(const char *path, pid_list *ids);

pid_t kernel_getpgid(pid_t pid);
pid_t kernel_getsid(pid_t pid);
ssize_t kernel_process_vm_readv(pid_t tid, const struct iovec *local, const struct iovec *remote,
				size_t count);

long kernel_ptrace(int request, pid_t tid, long address, void *data);
int kernel_waitid(idtype_t kind, pid_t id, siginfo_t *info, int options);
/* waitid's resource usage. The child is left to be collected. */
bool kernel_ended_child_usage(pid_t pid, struct rusage *usage);
/* Waits for SIGCHLD, which must be blocked, for at most this long. */
void kernel_wait_for_sigchld(int64_t timeout_nsec);

/* With -1 for `cpu`, the event follows the thread to any. */
int kernel_perf_event_open(struct perf_event_attr *event, pid_t tid, int cpu);
/* Returns NULL on failure. The ring is unmapped with munmap(). */
void *kernel_map_perf_ring(int fd, size_t size);

/* The CPU that the caller runs on. */
int kernel_getcpu(void);
bool kernel_process_clock(pid_t pid, clockid_t *clock);
/* Returns -1 if the clock cannot be read, as happens to that of a process that is gone. */
int64_t kernel_clock_nsec(clockid_t clock);
void kernel_sleep_until(int64_t nsec);
int kernel_poll_until(struct pollfd *watched, size_t count, int64_t nsec);
/* How long it takes to set and cancel a CPU's next timer, which a hypervisor can make slow. */
int64_t kernel_timer_cost_nsec(void);
/* Decides how time is rounded to samples, and when shots fall. */
struct random kernel_random(void);

static inline int64_t kernel_now(void)
{
	return kernel_clock_nsec(CLOCK_MONOTONIC);
}
