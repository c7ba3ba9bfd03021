#include "top/terminal_restore.h"

#include "base/macros.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A signal handler has no other way to find this. */
static struct {
	volatile sig_atomic_t armed;
	int fd;
	struct termios modes;
	char farewell[256];
} rescue;

static void restore_and_die(int signal)
{
	if (rescue.armed && write(rescue.fd, rescue.farewell, strlen(rescue.farewell)) >= 0)
		tcsetattr(rescue.fd, TCSANOW, &rescue.modes);
	raise(signal);
}

void rescue_arm(int fd, const struct termios *modes, const char *farewell)
{
	static const int fatal[] = {SIGABRT, SIGALRM, SIGFPE,  SIGILL,	SIGPROF,   SIGSEGV,
				    SIGSYS,  SIGTRAP, SIGUSR1, SIGUSR2, SIGVTALRM, SIGXCPU};
	rescue.fd = fd;
	rescue.modes = *modes;
	snprintf(rescue.farewell, sizeof rescue.farewell, "%s", farewell);
	rescue.armed = 1;

	struct sigaction once = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND}, present;
	for (size_t i = 0; i < COUNT_OF(fatal); i++)
		if (sigaction(fatal[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
			sigaction(fatal[i], &once, NULL);
}

void rescue_disarm(void)
{
	rescue.armed = 0;
}
