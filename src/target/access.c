#include "target/access.h"

#include "base/cleanup.h"
#include "target/arch.h"
#include "target/procfs.h"

#include <elf.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

enum { PF_KTHREAD = 0x00200000, STAT_FLAGS_FIELD = 9, NAME_SIZE = 64 };

struct inspected_process {
	pid_t pid;
	pid_t live_tid; /* 0 if no thread lives */
	pid_t tracer;
	uid_t uid;
	char name[NAME_SIZE];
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

static void read_name(pid_t pid, char name[NAME_SIZE])
{
	AUTO_FREE char *comm = procfs_read(NULL, "%d/comm", pid);
	snprintf(name, NAME_SIZE, "%.*s", comm ? (int)strlen(comm) - 1 : 0, comm ? comm : "");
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
		process->uid = (uid_t)procfs_status_number(status, "Uid");
		return;
	}
}

static bool is_kernel_thread(pid_t pid)
{
	AUTO_FREE char *stat = procfs_read(NULL, "%d/stat", pid);
	const char *flags = stat ? procfs_stat_field(stat, STAT_FLAGS_FIELD) : NULL;
	return flags && strtoul(flags, NULL, 10) & PF_KTHREAD;
}

static bool refuse(const struct inspected_process *process, struct error *error, const char *reason)
{
	return error_set(error, "cannot attach to %d (%s): %s", process->pid, process->name,
			 reason);
}

/* The kernel gives the files of a process that is not dumpable to root. */
static bool is_dumpable(const struct inspected_process *process)
{
	char path[NAME_SIZE];
	struct stat file;
	snprintf(path, sizeof path, "/proc/%d/mem", process->live_tid);
	return stat(path, &file) != 0 || file.st_uid == process->uid;
}

static bool explain_denial(const struct inspected_process *process, struct error *error)
{
	AUTO_FREE char *yama = procfs_read(NULL, "sys/kernel/yama/ptrace_scope");
	long scope = yama ? strtol(yama, NULL, 10) : 0;
	const struct passwd *owner = getpwuid(process->uid);
	char reason[256];

	if (scope >= 3)
		snprintf(reason, sizeof reason,
			 "kernel.yama.ptrace_scope is 3, which forbids all tracing until a reboot");
	else if (process->uid != geteuid() && geteuid() != 0 && owner)
		snprintf(reason, sizeof reason,
			 "it belongs to user %s; run as that user or with sudo", owner->pw_name);
	else if (process->uid != geteuid() && geteuid() != 0)
		snprintf(reason, sizeof reason,
			 "it belongs to user %u; run as that user or with sudo", process->uid);
	else if (geteuid() != 0 && !is_dumpable(process))
		snprintf(reason, sizeof reason,
			 "it is not dumpable (it changed its ids, or asked not to be); use sudo");
	else if (geteuid() != 0 && scope > 0)
		snprintf(reason, sizeof reason, "kernel.yama.ptrace_scope is %ld; use sudo%s",
			 scope, scope == 1 ? ", or let sprof start the program" : "");
	else
		snprintf(
			reason, sizeof reason,
			"sprof lacks CAP_SYS_PTRACE, or a security module forbids it; use sudo, or "
			"in a container add that capability");
	return refuse(process, error, reason);
}

/* Asking about a thread that is not attached gives ESRCH, unless a filter gets there first. */
static bool ptrace_is_filtered(void)
{
	return ptrace(PTRACE_INTERRUPT, getpid(), 0, 0) != 0 && errno != ESRCH;
}

static bool check_stoppable(const struct inspected_process *process, struct error *error)
{
	if (ptrace_is_filtered())
		return refuse(process, error,
			      "a seccomp filter forbids ptrace here; allow it (in a container, add "
			      "CAP_SYS_PTRACE), or use --nonblocking");
	if (process->tracer <= 0)
		return true;

	char tracer_name[NAME_SIZE], reason[256];
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", process->tracer);
	pid_t tracer = status ? (pid_t)procfs_status_number(status, "Tgid") : process->tracer;
	read_name(tracer, tracer_name);
	snprintf(reason, sizeof reason,
		 "it is already traced by %d (%s); detach that first, or use --nonblocking", tracer,
		 tracer_name);
	return refuse(process, error, reason);
}

bool access_check(pid_t id, bool will_stop, pid_t *pid, struct error *error)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", id);
	if (!status && (kill(id, 0) == 0 || errno == EPERM))
		return error_set(
			error,
			"cannot attach to %d: /proc does not show it; mount /proc, or if it "
			"belongs to another user, use sudo",
			id);
	if (!status)
		return error_set(error,
				 "cannot attach to %d: no such process; check the pid with ps", id);

	struct inspected_process process = {.pid = (pid_t)procfs_status_number(status, "Tgid")};
	*pid = process.pid;
	read_name(process.pid, process.name);
	inspect_threads(&process);
	if (process.pid == getpid())
		return refuse(&process, error, "that is sprof itself; name another process");
	if (is_kernel_thread(process.pid))
		return refuse(
			&process, error,
			"it is a kernel thread and has no user stack; use perf for the kernel");
	if (!process.live_tid)
		return refuse(&process, error, "it has already exited; name a process that runs");

	/* Opening this takes the same permission as attaching. */
	AUTO_CLOSE int memory = procfs_open("%d/mem", process.live_tid);
	if (memory < 0)
		return explain_denial(&process, error);

	AUTO_CLOSE int program = procfs_open("%d/exe", process.live_tid);
	const char *foreign = access_foreign_kind(program);
	if (foreign)
		return error_set(error,
				 "cannot attach to %d (%s): it is %s, and sprof reads only native "
				 "64-bit ones; use perf for it",
				 process.pid, process.name, foreign);
	return !will_stop || check_stoppable(&process, error);
}
