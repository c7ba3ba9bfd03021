#include "heap/attach/seccomp.h"

#include "base/cleanup.h"
#include "heap/attach/seccomp_filter.h"
#include "heap/channel.h"
#include "target/procfs.h"
#include "target/syscalls.h"
#include "target/tracer.h"

#include <linux/audit.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#if defined(__x86_64__)
#define NATIVE_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define NATIVE_ARCH AUDIT_ARCH_AARCH64
#endif

#define STOP_TIMEOUT_NSEC NSEC_PER_SEC

/* Neither is valid, so that each call below does nothing if it is really made. */
#define SOME_ADDRESS UINT64_C(0x7f0000000001)
#define SOME_FD (1 << 30)

#define CALL(name, ...)                                                                            \
	{                                                                                          \
		SYS_##name, NATIVE_ARCH, SOME_ADDRESS,                                             \
		{                                                                                  \
			__VA_ARGS__                                                                \
		}                                                                                  \
	}
#define MAPPING(protection, flags, fd)                                                             \
	CALL(mmap, SOME_ADDRESS, sizeof(struct channel), protection, flags, fd, 0)

static const struct seccomp_data shim_calls[] = {
	CALL(memfd_create, SOME_ADDRESS, MFD_CLOEXEC | MFD_ALLOW_SEALING),
	CALL(lseek, SOME_FD, 0, SEEK_END),
	CALL(close, SOME_FD),
	MAPPING(PROT_READ | PROT_EXEC, MAP_PRIVATE, SOME_FD),
	MAPPING(PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE,
		-1),
	MAPPING(PROT_READ | PROT_WRITE, MAP_SHARED, SOME_FD),
	MAPPING(PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, SOME_FD),
	CALL(futex, SOME_ADDRESS, FUTEX_WAIT_PRIVATE),
	CALL(futex, SOME_ADDRESS, FUTEX_WAIT_BITSET),
	CALL(futex, SOME_ADDRESS, FUTEX_WAKE),
	CALL(futex, SOME_ADDRESS, FUTEX_CMP_REQUEUE_PRIVATE),
	CALL(getpid, 0),
	CALL(gettid, 0),
	/* For these two the vDSO may call the kernel. */
	CALL(clock_gettime, CLOCK_MONOTONIC, SOME_ADDRESS),
	CALL(getcpu, SOME_ADDRESS),
};

struct inspection {
	pid_t pid;
	pid_t tid;
	bool was_read;
	long refused_call; /* or NO_SYSCALL */
};

static void inspect_filters(struct inspection *inspection)
{
	struct sock_filter code[BPF_MAXINSNS];
	long index = 0, length;
	for (;
	     (length = kernel_ptrace(PTRACE_SECCOMP_GET_FILTER, inspection->tid, index, code)) > 0;
	     index++)
		for (size_t i = 0; i < COUNT_OF(shim_calls); i++)
			if (!seccomp_filter_allows(code, (size_t)length, &shim_calls[i]))
				inspection->refused_call = shim_calls[i].nr;
	inspection->was_read = index > 0 && errno == ENOENT;
}

/* On a thread of its own, whose end releases the target whatever has happened. */
static void *stop_and_inspect(void *argument)
{
	struct inspection *inspection = argument;
	struct tracer *tracer = tracer_create(0);
	if (!tracer)
		return NULL;
	int64_t until_nsec = now_nsec() + STOP_TIMEOUT_NSEC;
	tracer_interrupt(tracer, inspection->pid, inspection->tid);
	tracer_begin_leaving(tracer);
	for (struct stop stop; tracer_next_stop(tracer, AWAIT_ALL, until_nsec, &stop);) {
		if (!inspection->was_read)
			inspect_filters(inspection);
		tracer_release(tracer, &stop, false);
	}
	tracer_give_up_repairs(tracer);
	until_nsec = now_nsec() + STOP_TIMEOUT_NSEC;
	for (struct stop stop; tracer_next_stop(tracer, AWAIT_REPAIRS, until_nsec, &stop);)
		tracer_release(tracer, &stop, false);
	tracer_destroy(tracer);
	return NULL;
}

static int64_t status_number(pid_t pid, const char *key)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", pid);
	return procfs_status_number(status, key);
}

/* What enters a container has no parent there, but has the filters of its first process. */
static bool descends_from(pid_t pid, pid_t ancestor)
{
	while (pid > 1 && pid != ancestor)
		pid = (pid_t)status_number(pid, "PPid");
	return pid == ancestor || ancestor == 1;
}

/* Filters are inherited and never removed, so as many as a common ancestor's are the same ones. */
static bool shares_filters(pid_t pid, int64_t count)
{
	if (count <= 0 || status_number(getpid(), "Seccomp_filters") != count)
		return false;
	pid_t ancestor = getpid();
	while (!descends_from(pid, ancestor))
		ancestor = (pid_t)MAX(status_number(ancestor, "PPid"), 1);
	return status_number(ancestor, "Seccomp_filters") == count;
}

/* The kernel shows a filter only to CAP_SYS_ADMIN, and not to a caller that has one itself. */
static bool may_read_filters(void)
{
	enum { SYS_ADMIN_BIT = 21 };
	AUTO_FREE char *status = procfs_read(NULL, "self/status");
	return procfs_status_number(status, "Seccomp") == 0 &&
	       procfs_status_mask(status, "CapEff") >> SYS_ADMIN_BIT & 1;
}

static bool child_survives_calls(void)
{
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_DUMPABLE, 0);
		for (size_t i = 0; i < COUNT_OF(shim_calls); i++) {
			const __u64 *words = shim_calls[i].args;
			syscall(shim_calls[i].nr, words[0], words[1], words[2], words[3], words[4],
				words[5]);
		}
		_exit(0);
	}
	int status = -1;
	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool seccomp_allows_shim(pid_t pid, pid_t tid, int64_t filter_count, bool may_stop,
			 struct error *error)
{
	/* As in a container. sprof can then try the calls on itself. */
	if (shares_filters(pid, filter_count))
		return child_survives_calls() ||
		       error_set(error, "its seccomp filter would kill it for a system "
					"call of sprof's");

	struct inspection inspection = {pid, tid, .refused_call = NO_SYSCALL};
	pthread_t thread;
	if (may_stop && may_read_filters() &&
	    pthread_create(&thread, NULL, stop_and_inspect, &inspection) == 0)
		pthread_join(thread, NULL);
	if (!inspection.was_read)
		return error_set(error,
				 "it has a seccomp filter, which could kill it for a system "
				 "call of sprof's; reading the filter takes one ptrace stop, "
				 "as root outside any container");
	return inspection.refused_call == NO_SYSCALL ||
	       error_set(error, "its seccomp filter does not allow %s, which sprof needs there",
			 syscall_name(inspection.refused_call));
}
