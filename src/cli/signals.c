#include "cli/signals.h"

#include "base/cleanup.h"
#include "target/procfs.h"

#include <sys/signalfd.h>

static bool is_ignored(int signal)
{
	struct sigaction action;
	return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static sigset_t set_of(int signal)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signal);
	return set;
}

int signals_take_over(bool launches, struct inheritance *inheritance)
{
	/* A shell ignores SIGINT for what it starts with &, but kill -INT should still work. */
	static const int unless_ignored[] = {SIGHUP, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU};
	sigset_t taken = set_of(SIGINT);
	sigaddset(&taken, SIGTERM);
	sigaddset(&taken, SIGWINCH);
	for (size_t i = 0; i < COUNT_OF(unless_ignored); i++)
		if (!is_ignored(unless_ignored[i]))
			sigaddset(&taken, unless_ignored[i]);
	if (launches) {
		sigaddset(&taken, SIGUSR1);
		sigaddset(&taken, SIGUSR2);
	}

	/*
	 * The sampler takes SIGCHLD. SIGCONT is blocked so that it can be seen pending. Blocked,
	 * SIGPIPE and SIGXFSZ become errors of write.
	 */
	sigset_t blocked = taken;
	sigaddset(&blocked, SIGCHLD);
	sigaddset(&blocked, SIGCONT);
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &blocked, &inheritance->signal_mask);
	inheritance->ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN;
	return signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
}

int signals_next(int fd)
{
	struct signalfd_siginfo info;
	return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

bool signals_discard(int signal)
{
	sigset_t set = set_of(signal);
	return sigtimedwait(&set, NULL, &(struct timespec){0}) == signal;
}

bool signal_stops(int signal)
{
	return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

void signals_raise_default(int number)
{
	sigset_t set = set_of(number);
	signal(number, SIG_DFL);
	raise(number);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	pthread_sigmask(SIG_BLOCK, &set, NULL);
}

bool in_foreground(void)
{
	enum { FOREGROUND_GROUP_FIELD = 8 };
	AUTO_FREE char *stat = procfs_read(NULL, "self/stat");
	const char *group = stat ? procfs_stat_field(stat, FOREGROUND_GROUP_FIELD) : NULL;
	return group && strtol(group, NULL, 10) == getpgrp();
}

bool in_background(void)
{
	pid_t foreground = tcgetpgrp(STDERR_FILENO);
	return foreground > 0 && foreground != getpgrp();
}
