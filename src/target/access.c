#include "target/access.h"

#include "base/cleanup.h"
#include "target/arch.h"
#include "target/denial.h"
#include "target/process_stat.h"
#include "target/procfs.h"

#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

struct inspected_process {
	pid_t pid;
	pid_t live_tid; /* 0 if no thread lives */
	pid_t tracer;
	char name[PROCESS_NAME_SIZE];
};

const char *access_foreign_kind(int fd)
{
	Elf64_Ehdr header;
	if (kernel_pread(fd, &header, sizeof header, 0) != sizeof header ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return NULL;
	if (header.e_ident[EI_CLASS] == ELFCLASS32)
		return "a 32-bit program";
	return header.e_machine == arch_elf_machine ? NULL : "a program for another architecture";
}

static void read_name(pid_t pid, char name[PROCESS_NAME_SIZE])
{
	AUTO_FREE char *comm = procfs_read(NULL, "%d/comm", pid);
	snprintf(name, PROCESS_NAME_SIZE, "%.*s", comm ? (int)strlen(comm) - 1 : 0,
		 comm ? comm : "");
}

/* The leader may have exited, and a debugger may hold any thread; the first few tell. */
static void inspect_threads(struct inspected_process *process)
{
	AUTO_ARRAY pid_list tids = {0};
	procfs_list(&tids, "%d/task", process->pid);
	array_for_each (tid, &tids) {
		AUTO_FREE char *status = procfs_read(NULL, "%d/task/%d/status", process->pid, *tid);
		const char *state = procfs_status_text(status, "State");
		if (!state || *state == 'Z' || *state == 'X')
			continue;
		process->live_tid = *tid;
		process->tracer = (pid_t)procfs_status_number(status, "TracerPid");
		return;
	}
}

static bool refuse(const struct inspected_process *process, struct error *error, const char *reason)
{
	return error_set(error, "cannot attach to %d (%s): %s", process->pid, process->name,
			 reason);
}

static struct inspected_process inspect(pid_t pid)
{
	struct inspected_process process = {.pid = pid};
	read_name(pid, process.name);
	inspect_threads(&process);
	return process;
}

/* Asking about a thread that is not attached gives ESRCH, unless a filter gets there first. */
static bool ptrace_is_filtered(void)
{
	return ptrace(PTRACE_INTERRUPT, getpid(), 0, 0) != 0 && errno != ESRCH;
}

bool access_check_stops(pid_t pid, struct error *error)
{
	struct inspected_process process = inspect(pid);
	if (ptrace_is_filtered())
		return refuse(&process, error,
			      "a seccomp filter forbids ptrace here; allow it (in a container, add "
			      "CAP_SYS_PTRACE)");
	if (process.tracer <= 0)
		return true;

	char tracer_name[PROCESS_NAME_SIZE], reason[256];
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", process.tracer);
	pid_t tracer = status ? (pid_t)procfs_status_number(status, "Tgid") : process.tracer;
	read_name(tracer, tracer_name);
	snprintf(reason, sizeof reason, "it is already traced by %d (%s); detach that first",
		 tracer, tracer_name);
	return refuse(&process, error, reason);
}

static bool check_readable(const struct inspected_process *process, struct error *error)
{
	/* Opening this takes the same permission as attaching. */
	AUTO_CLOSE int memory = procfs_open("%d/mem", process->live_tid);
	if (memory < 0 && (errno == EACCES || errno == EPERM)) {
		struct denial denial = denial_read(process->live_tid);
		AUTO_FREE char *reason = denial_explain(&denial);
		return refuse(process, error, reason);
	}
	if (memory < 0)
		return error_set_errno(error, "cannot attach to %d (%s): cannot open /proc/%d/mem",
				       process->pid, process->name, process->live_tid);

	AUTO_CLOSE int program = procfs_open("%d/exe", process->live_tid);
	const char *foreign = access_foreign_kind(program);
	return !foreign ||
	       error_set(error,
			 "cannot attach to %d (%s): it is %s, and sprof reads only native 64-bit "
			 "ones; use perf for it",
			 process->pid, process->name, foreign);
}

bool access_check(pid_t id, bool is_own_fork, pid_t *pid, struct error *error)
{
	/* With file capabilities sprof is not dumpable, and nor is its fork until the exec. */
	*pid = id;
	if (is_own_fork && prctl(PR_GET_DUMPABLE) != 1)
		return true;

	AUTO_FREE char *status = procfs_read(NULL, "%d/status", id);
	if (!status && (kill(id, 0) == 0 || errno == EPERM))
		return error_set(error,
				 "cannot attach to %d: /proc hides it (hidepid), as it is another "
				 "user's or not dumpable; use sudo",
				 id);
	if (!status)
		return error_set(error,
				 "cannot attach to %d: no such process; check the pid with ps", id);

	*pid = (pid_t)procfs_status_number(status, "Tgid");
	struct inspected_process process = inspect(*pid);
	if (process.pid == getpid())
		return refuse(&process, error, "that is sprof itself; name another process");
	struct process_stat stat;
	if (process_stat_read(process.pid, &stat) && stat.is_kernel_thread)
		return refuse(
			&process, error,
			"it is a kernel thread and has no user stack; use perf for the kernel");
	if (!process.live_tid)
		return refuse(&process, error, "it has already exited; name a process that runs");
	return check_readable(&process, error);
}
