#include "target/task.h"

#include "base/cleanup.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

enum { RESERVED_FDS = 96, MOST_FDS = 32768 };

struct fd_budget fd_budget_claim(void)
{
	struct rlimit limit = {0};
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = MIN(limit.rlim_max, MOST_FDS);
	if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
		getrlimit(RLIMIT_NOFILE, &limit);
	long usable = (long)MIN(limit.rlim_cur, MOST_FDS);

	/* Once there are threads, each doubling of the table would stall for milliseconds. */
	int highest = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, usable - 1);
	cleanup_close(&highest);
	return (struct fd_budget){usable - RESERVED_FDS};
}

void task_init(struct task *task, pid_t pid, pid_t tid, struct fd_budget *budget)
{
	*task = (struct task){pid, tid, budget, .schedstat_fd = -1, .syscall_fd = -1};
}

void task_close_file(const struct task *task, int *fd)
{
	task->budget->left += *fd >= 0;
	cleanup_close(fd);
}

void task_deinit(struct task *task)
{
	task_close_file(task, &task->schedstat_fd);
	task_close_file(task, &task->syscall_fd);
}

void task_rest(struct task *task)
{
	task_close_file(task, &task->syscall_fd);
}

bool task_read_file(const struct task *task, int *kept_fd, const char *name, char *text,
		    size_t size)
{
	if (*kept_fd >= 0)
		return procfs_reread(*kept_fd, text, size);

	AUTO_CLOSE int fd = procfs_open("%d/task/%d/%s", task->pid, task->tid, name);
	if (fd < 0 || !procfs_reread(fd, text, size))
		return false;
	if (task->budget->left > 0) {
		task->budget->left--;
		*kept_fd = take_fd(&fd);
	}
	return true;
}

bool task_read_schedstat(struct task *task, struct schedstat *schedstat)
{
	char text[96], *next = text;
	if (!task_read_file(task, &task->schedstat_fd, "schedstat", text, sizeof text)) {
		/* A kernel without CONFIG_SCHED_INFO has no such file. */
		*schedstat = (struct schedstat){0};
		return errno != ESRCH && task_read_state(task) != TASK_GONE;
	}
	schedstat->cpu_nsec = strtoll(next, &next, 10);
	schedstat->queued_nsec = strtoll(next, &next, 10);
	schedstat->turns = strtoll(next, &next, 10);
	return true;
}

/* The file holds "running", "-1 SP PC", or "NUMBER", six arguments, "SP PC". */
enum task_state task_read_call(struct task *task, struct task_call *call)
{
	char text[256], *next = text;
	if (!task_read_file(task, &task->syscall_fd, "syscall", text, sizeof text))
		return errno == ESRCH || errno == ENOENT ? TASK_GONE : TASK_FORBIDDEN;
	if (text[0] == 'r')
		return TASK_RUNNING;

	*call = (struct task_call){.number = strtol(next, &next, 10)};
	if (call->number < 0)
		call->number = NO_SYSCALL;
	else
		for (size_t i = 0; i < COUNT_OF(call->arguments); i++)
			call->arguments[i] = strtoull(next, &next, 16);
	call->sp = strtoull(next, &next, 16);
	call->pc = strtoull(next, &next, 16);
	return TASK_WAITING;
}

enum task_state task_read_state(const struct task *task)
{
	AUTO_FREE char *stat = procfs_read(NULL, "%d/task/%d/stat", task->pid, task->tid);
	const char *state = stat ? procfs_stat_field(stat, 3) : NULL;
	if (!state || *state == 'Z' || *state == 'X')
		return TASK_GONE;
	return *state == 'R' ? TASK_RUNNING : TASK_WAITING;
}

bool task_is_traced(const struct task *task)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/task/%d/status", task->pid, task->tid);
	int64_t tracer = procfs_status_number(status, "TracerPid");
	return tracer > 0 && tracer != gettid();
}

char *task_read_name(const struct task *task)
{
	size_t size = 0;
	char *name = procfs_read(&size, "%d/task/%d/comm", task->pid, task->tid);
	if (size > 0)
		name[size - 1] = '\0'; /* the newline */
	return name;
}
