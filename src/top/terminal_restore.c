#include "top/terminal_restore.h"

#include "base/macros.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Global, because a signal handler takes no context. */
static struct {
	volatile sig_atomic_t armed;
	int fd;
	struct termios modes;
	char reset_sequence[256];
} restore;

static void restore_and_die(int signal)
{
	if (restore.armed &&
	    write(restore.fd, restore.reset_sequence, strlen(restore.reset_sequence)) >= 0)
		tcsetattr(restore.fd, TCSANOW, &restore.modes);
	raise(signal);
}

void terminal_restore_arm(int fd, const struct termios *modes, const char *reset_sequence)
{
	static const int fatal[] = {SIGABRT, SIGALRM, SIGFPE,  SIGILL,	SIGPROF,   SIGSEGV,
				    SIGSYS,  SIGTRAP, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU};
	restore.fd = fd;
	restore.modes = *modes;
	snprintf(restore.reset_sequence, sizeof restore.reset_sequence, "%s", reset_sequence);
	restore.armed = 1;

	struct sigaction once = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND}, present;
	for (size_t i = 0; i < COUNT_OF(fatal); i++)
		if (sigaction(fatal[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
			sigaction(fatal[i], &once, NULL);
}

void terminal_restore_disarm(void)
{
	restore.armed = 0;
}
