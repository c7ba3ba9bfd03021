#include "target/kernel.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macros.h"
#include "target/old_headers.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

int kernel_open(const char *path, int flags)
{
	return open(path, flags);
}

ssize_t kernel_read(int fd, void *buffer, size_t size)
{
	return read(fd, buffer, size);
}

ssize_t kernel_pread(int fd, void *buffer, size_t size, off_t offset)
{
	return pread(fd, buffer, size, offset);
}

int kernel_ioctl(int fd, unsigned long request, void *argument)
{
	return ioctl(fd, request, argument);
}

int kernel_stat(const char *path, struct stat *file)
{
	return stat(path, file);
}

ssize_t kernel_readlink(const char *path, char *buffer, size_t size)
{
	return readlink(path, buffer, size);
}

int kernel_copy_fd(pid_t pid, int fd)
{
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
	return process < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

bool kernel_list(const char *path, pid_list *ids)
{
	DIR *folder = opendir(path);
	if (!folder)
		return false;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (isdigit((unsigned char)entry->d_name[0]))
			array_push(ids, (pid_t)strtol(entry->d_name, NULL, 10));
	closedir(folder);
	return true;
}

pid_t kernel_getpgid(pid_t pid)
{
	return getpgid(pid);
}

pid_t kernel_getsid(pid_t pid)
{
	return getsid(pid);
}

ssize_t kernel_process_vm_readv(pid_t tid, const struct iovec *local, const struct iovec *remote,
				size_t count)
{
	return process_vm_readv(tid, local, count, remote, count, 0);
}

long kernel_ptrace(int request, pid_t tid, long address, void *data)
{
	return ptrace(request, tid, address, data);
}

int kernel_waitid(idtype_t kind, pid_t id, siginfo_t *info, int options)
{
	return waitid(kind, (id_t)id, info, options);
}

bool kernel_ended_child_usage(pid_t pid, struct rusage *usage)
{
	siginfo_t info = {0};
	syscall(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT, usage);
	return info.si_pid && info.si_code != CLD_TRAPPED;
}

void kernel_wait_for_sigchld(int64_t timeout_nsec)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	struct timespec timeout = timespec_from_nsec(timeout_nsec);
	sigtimedwait(&signals, NULL, &timeout);
}

int kernel_perf_event_open(struct perf_event_attr *event, pid_t tid, int cpu)
{
	return (int)syscall(SYS_perf_event_open, event, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

void *kernel_map_perf_ring(int fd, size_t size)
{
	void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return ring == MAP_FAILED ? NULL : ring;
}

int kernel_getcpu(void)
{
	return sched_getcpu();
}

bool kernel_process_clock(pid_t pid, clockid_t *clock)
{
	return clock_getcpuclockid(pid, clock) == 0;
}

int64_t kernel_clock_nsec(clockid_t clock)
{
	return clock_nsec(clock);
}

void kernel_sleep_until(int64_t nsec)
{
	struct timespec until = timespec_from_nsec(nsec);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

int kernel_poll_until(struct pollfd *watched, size_t count, int64_t nsec)
{
	struct timespec timeout = timespec_from_nsec(MAX(nsec - now_nsec(), 0));
	return ppoll(watched, count, &timeout, NULL);
}

static int compare_nsec(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

/*
 * Only the timer that expires first is set in the hardware, so this one is near. The trials just
 * before another timer expires are fast all the same, so the median counts and not the least.
 */
int64_t kernel_timer_cost_nsec(void)
{
	enum { TRIALS = 21, REPEATS = 4 };
	static const struct itimerspec soon = {.it_value.tv_nsec = 25000}, never = {0};
	AUTO_CLOSE int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (fd < 0)
		return INT64_MAX;
	int64_t costs_nsec[TRIALS];
	for (int trial = 0; trial < TRIALS; trial++) {
		int64_t start_nsec = kernel_now();
		for (int repeat = 0; repeat < REPEATS; repeat++) {
			timerfd_settime(fd, 0, &soon, NULL);
			timerfd_settime(fd, 0, &never, NULL);
		}
		costs_nsec[trial] = (kernel_now() - start_nsec) / REPEATS;
	}
	qsort(costs_nsec, TRIALS, sizeof *costs_nsec, compare_nsec);
	return costs_nsec[TRIALS / 2];
}

struct random kernel_random(void)
{
	return random_fresh();
}
