#include "target/host.h"

#include "base/cleanup.h"
#include "target/fd_budget.h"
#include "target/memory.h"
#include "target/old_headers.h"
#include "target/pid_namespace.h"
#include "target/procfs.h"
#include "target/thread_files.h"

#include <string.h>

/* For the launch, the output, and the files that each of sprof's threads has open for a moment. */
enum { LEAST_FREE_FDS = 12 };

static bool check_descriptors(struct error *error)
{
	struct fd_usage usage = fd_usage_read();
	return usage.open + LEAST_FREE_FDS <= usage.limit ||
	       error_set(error,
			 "cannot record with a limit of %ld open files; raise ulimit -n to %ld or "
			 "more",
			 usage.limit, usage.open + LEAST_FREE_FDS);
}

static bool check_memory_call(struct error *error)
{
	char original = 0, copy;
	struct process_memory self = process_memory_of(getpid());
	return memory_read(&self.memory, (uintptr_t)&original, &copy, sizeof copy) ||
	       error_set(error,
			 "cannot read any stack: process_vm_readv fails (%s); allow it in the "
			 "seccomp filter (in a container, add CAP_SYS_PTRACE), or use a kernel "
			 "with CONFIG_CROSS_MEMORY_ATTACH",
			 strerror(errno));
}

static bool check_syscall_file(struct error *error)
{
	AUTO_CLOSE int fd = procfs_open("%d/task/%d/syscall", getpid(), own_tid());
	return fd >= 0 || errno != ENOENT ||
	       error_set(error, "cannot tell where threads wait: /proc has no syscall file, as "
				"under gVisor; run the program and sprof on a Linux kernel");
}

bool host_check(struct error *error)
{
	bool proc_is_ours = pid_namespace_check(error);
	return procfs_check_resources(error) && proc_is_ours && check_descriptors(error) &&
	       check_syscall_file(error) && check_memory_call(error);
}

/* This thread has had a timeslice, so "0 0 0" means that the kernel does not count. */
bool host_check_cpu_times(struct error *error)
{
	struct thread_files files;
	struct schedstat schedstat = {0};
	thread_files_init(&files, getpid(), own_tid(), &(struct fd_budget){0});
	thread_files_read_schedstat(&files, &schedstat);
	return procfs_check_resources(error) &&
	       (schedstat.timeslices > 0 ||
		error_set(error, "--mode cpu needs each thread's CPU time, and /proc has no "
				 "schedstat file that gives it (CONFIG_SCHED_INFO); use --mode "
				 "wall with --state running"));
}
