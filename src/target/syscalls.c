#include "target/syscalls.h"

#include "base/macros.h"
#include "target/old_headers.h"

#include <string.h>
#include <sys/syscall.h>

static const char *const names[] = {
#include "target/syscall_names.inc"
};

/* By name, since each architecture has its own numbers and lacks some calls. */
static const char *const failing[] = {
	"epoll_wait",	"epoll_pwait",	  "epoll_pwait2", "rt_sigtimedwait", "semop", "semtimedop",
	"io_getevents", "io_uring_enter", NULL,
};

/* These two kinds fail only on a socket with a timeout. */
static const char *const sending[] = {
	"write", "writev", "pwritev2", "sendto", "sendmsg", "sendmmsg", "sendfile", NULL,
};

static const char *const receiving[] = {
	"read",	  "readv",  "preadv2", "recvfrom", "recvmsg", "recvmmsg",
	"splice", "accept", "accept4", "connect",  NULL,
};

static const char *const untraceable[] = {
	"execve", "execveat", "exit",	"exit_group",	"clone", "clone3",
	"fork",	  "vfork",    "ptrace", "rt_sigreturn", NULL,
};

static const char *const resuming[] = {
	"futex",	   "poll",
	"ppoll",	   "select",
	"pselect6",	   "nanosleep",
	"clock_nanosleep", "restart_syscall",
	"pause",	   "rt_sigsuspend",
	"wait4",	   "waitid",
	"flock",	   NULL,
};

const char *syscall_name(long number)
{
	return number >= 0 && (size_t)number < COUNT_OF(names) ? names[number] : NULL;
}

static bool is_listed(const char *const list[], long number)
{
	const char *name = syscall_name(number);
	for (; name && *list; list++)
		if (strcmp(*list, name) == 0)
			return true;
	return false;
}

bool syscall_fails_on_stop(long number)
{
	return syscall_suffers_from_wakeup(number) || is_listed(receiving, number);
}

bool syscall_suffers_from_wakeup(long number)
{
	return is_listed(failing, number) || is_listed(sending, number);
}

bool syscall_resumes_unseen(long number)
{
	return is_listed(resuming, number);
}

bool syscall_may_sleep(long number)
{
	return syscall_fails_on_stop(number) || syscall_resumes_unseen(number);
}

bool syscall_must_run_detached(long number)
{
	return is_listed(untraceable, number);
}
