#include "target/thread_files.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "target/old_headers.h"
#include "target/procfs.h"

#include <string.h>

enum {
	STAT_STATE_FIELD = 3,
	STAT_MINOR_FAULTS_FIELD = 10,
	STAT_SYSTEM_TIME_FIELD = 15,
	STAT_CPU_FIELD = 39
};

void thread_files_init(struct thread_files *files, pid_t pid, pid_t tid, struct fd_budget *budget)
{
	*files = (struct thread_files){
		pid, tid, budget, .schedstat_fd = -1, .syscall_fd = -1, .stat_fd = -1};
}

void thread_files_close(const struct thread_files *files, int *fd)
{
	files->budget->left += *fd >= 0;
	cleanup_close(fd);
}

void thread_files_deinit(struct thread_files *files)
{
	thread_files_close(files, &files->schedstat_fd);
	thread_files_make_idle(files);
}

void thread_files_make_idle(struct thread_files *files)
{
	thread_files_close(files, &files->syscall_fd);
	thread_files_close(files, &files->stat_fd);
}

bool thread_files_read(const struct thread_files *files, int *kept_fd, const char *name, char *text,
		       size_t size)
{
	if (*kept_fd >= 0)
		return procfs_reread(*kept_fd, text, size);

	AUTO_CLOSE int fd = procfs_open("%d/task/%d/%s", files->pid, files->tid, name);
	if (fd < 0 || !procfs_reread(fd, text, size))
		return false;
	if (files->budget->left > 0) {
		files->budget->left--;
		*kept_fd = take_fd(&fd);
	}
	return true;
}

bool thread_files_read_schedstat(struct thread_files *files, struct schedstat *schedstat)
{
	char text[96], *next = text;
	if (!thread_files_read(files, &files->schedstat_fd, "schedstat", text, sizeof text)) {
		/* A kernel without CONFIG_SCHED_INFO has no such file. */
		*schedstat = (struct schedstat){0};
		if (errno != ENOENT)
			return false;
		enum thread_state state = thread_files_read_state(files);
		return state == THREAD_RUNNING || state == THREAD_WAITING;
	}
	schedstat->cpu_nsec = strtoll(next, &next, 10);
	schedstat->queued_nsec = strtoll(next, &next, 10);
	schedstat->timeslices = strtoll(next, &next, 10);
	return true;
}

/* The file holds "running", "-1 SP PC", or "NUMBER", six arguments, "SP PC". */
enum thread_state thread_files_read_call(struct thread_files *files, struct blocked_call *call)
{
	char text[256], *next = text;
	if (!thread_files_read(files, &files->syscall_fd, "syscall", text, sizeof text)) {
		if (procfs_is_shortage(errno))
			return THREAD_UNKNOWN;
		return errno == ESRCH || errno == ENOENT ? THREAD_GONE : THREAD_FORBIDDEN;
	}
	if (text[0] == 'r')
		return THREAD_RUNNING;

	*call = (struct blocked_call){.number = strtol(next, &next, 10)};
	if (call->number < 0)
		call->number = NO_SYSCALL;
	else
		for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
			call->arguments[i] = strtoull(next, &next, 16);
	call->sp = strtoull(next, &next, 16);
	call->pc = strtoull(next, &next, 16);
	return THREAD_WAITING;
}

enum thread_state thread_files_read_state(const struct thread_files *files)
{
	AUTO_FREE char *stat = procfs_read(NULL, "%d/task/%d/stat", files->pid, files->tid);
	if (!stat && procfs_is_shortage(errno))
		return THREAD_UNKNOWN;
	const char *state = stat ? procfs_stat_field(stat, 3) : NULL;
	if (!state || *state == 'Z' || *state == 'X') {
		errno = ESRCH;
		return THREAD_GONE;
	}
	return *state == 'R' ? THREAD_RUNNING : THREAD_WAITING;
}

struct thread_stat thread_files_read_stat(struct thread_files *files)
{
	char stat[1024];
	const char *cpu = thread_files_read(files, &files->stat_fd, "stat", stat, sizeof stat)
				  ? procfs_stat_field(stat, STAT_CPU_FIELD)
				  : NULL;
	if (!cpu)
		return (struct thread_stat){.cpu = -1};
	int64_t system_ticks = strtoll(procfs_stat_field(stat, STAT_SYSTEM_TIME_FIELD), NULL, 10);
	return (struct thread_stat){
		.system_nsec = system_ticks * (NSEC_PER_SEC / sysconf(_SC_CLK_TCK)),
		.cpu = (int)strtol(cpu, NULL, 10),
		.is_running = *procfs_stat_field(stat, STAT_STATE_FIELD) == 'R',
		.minor_faults = strtoll(procfs_stat_field(stat, STAT_MINOR_FAULTS_FIELD), NULL, 10),
	};
}

/* When a thread last left or got its CPU, in milliseconds by that CPU's clock; or 0. */
static double read_exec_start(pid_t pid, pid_t tid)
{
	AUTO_FREE char *sched = procfs_read(NULL, "%d/task/%d/sched", pid, tid);
	const char *line = sched ? strstr(sched, "\nse.exec_start") : NULL;
	const char *value = line ? strchr(line, ':') : NULL;
	return value ? strtod(value + 1, NULL) : 0;
}

bool thread_files_was_preempted_by_caller(const struct thread_files *files)
{
	static const double switch_msec = 0.005;
	double gap = read_exec_start(getpid(), own_tid()) - read_exec_start(files->pid, files->tid);
	return gap > -switch_msec && gap < switch_msec;
}

static int64_t read_status_number(const struct thread_files *files, const char *key)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/task/%d/status", files->pid, files->tid);
	return procfs_status_number(status, key);
}

bool thread_files_is_traced(const struct thread_files *files)
{
	int64_t tracer = read_status_number(files, "TracerPid");
	return tracer > 0 && tracer != own_tid();
}

int64_t thread_files_read_voluntary_switches(const struct thread_files *files)
{
	return read_status_number(files, "voluntary_ctxt_switches");
}

char *thread_files_read_name(const struct thread_files *files)
{
	size_t size = 0;
	char *name = procfs_read(&size, "%d/task/%d/comm", files->pid, files->tid);
	if (size > 0)
		name[size - 1] = '\0'; /* the newline */
	return name;
}
