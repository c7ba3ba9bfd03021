#include "target/process_stat.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "target/procfs.h"

#include <string.h>
#include <sys/resource.h>

/* As proc(5) counts them. */
enum field {
	STATE = 3,
	PARENT_PID,
	FLAGS = 9,
	MINOR_FAULTS,
	CHILD_MINOR_FAULTS,
	MAJOR_FAULTS,
	CHILD_MAJOR_FAULTS,
	USER_TIME,
	SYSTEM_TIME,
	CHILD_USER_TIME,
	CHILD_SYSTEM_TIME,
	THREADS = 20,
	START_TIME = 22,
	VIRTUAL_SIZE,
	IGNORED_SIGNALS = 33,
	FIELD_COUNT,
};

enum { PF_FORKNOEXEC = 0x40, PF_KTHREAD = 0x00200000 };

bool process_stat_read(pid_t pid, struct process_stat *stat)
{
	char text[1024];
	AUTO_CLOSE int fd = procfs_open("%d/stat", pid);
	if (fd < 0 || !procfs_reread(fd, text, sizeof text))
		return false;
	const char *name = strchr(text, '('), *state = procfs_stat_field(text, STATE);
	errno = ESRCH;
	if (!name || !state || !*state)
		return false;

	int64_t fields[FIELD_COUNT];
	char *next = (char *)state + 1;
	for (int field = PARENT_PID; field < FIELD_COUNT; field++)
		fields[field] = (int64_t)strtoull(next, &next, 10);
	int64_t tick_usec = USEC_PER_SEC / sysconf(_SC_CLK_TCK);
	int64_t boot_nsec = kernel_now() - kernel_clock_nsec(CLOCK_BOOTTIME);
	*stat = (struct process_stat){
		.parent_pid = (pid_t)fields[PARENT_PID],
		.start_nsec = boot_nsec +
			      (fields[START_TIME] * tick_usec + tick_usec / 2) * NSEC_PER_USEC,
		.is_kernel_thread = fields[FLAGS] & PF_KTHREAD,
		.is_before_exec = fields[FLAGS] & PF_FORKNOEXEC,
		.is_exiting = fields[VIRTUAL_SIZE] == 0 && fields[THREADS] <= 1,
		.has_ended = (*state == 'Z' || *state == 'X') && fields[THREADS] <= 1,
		.ignores_children = fields[IGNORED_SIGNALS] >> (SIGCHLD - 1) & 1,
		.own = {{fields[USER_TIME] * tick_usec, fields[SYSTEM_TIME] * tick_usec,
			 fields[MINOR_FAULTS], fields[MAJOR_FAULTS]}},
		.children = {{fields[CHILD_USER_TIME] * tick_usec,
			      fields[CHILD_SYSTEM_TIME] * tick_usec, fields[CHILD_MINOR_FAULTS],
			      fields[CHILD_MAJOR_FAULTS]}},
	};
	snprintf(stat->name, sizeof stat->name, "%.*s", (int)(state - strlen(") ") - (name + 1)),
		 name + 1);
	return true;
}

static int64_t usec_of(struct timeval time)
{
	return time.tv_sec * USEC_PER_SEC + time.tv_usec;
}

bool process_read_final_usage(pid_t pid, struct resource_usage *usage)
{
	struct rusage total;
	if (!kernel_ended_child_usage(pid, &total))
		return false;
	*usage = (struct resource_usage){{usec_of(total.ru_utime), usec_of(total.ru_stime),
					  total.ru_minflt, total.ru_majflt}};
	return true;
}
