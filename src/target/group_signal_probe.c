#include "target/group_signal_probe.h"

#include "base/cleanup.h"
#include "target/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

/* cat ends when sprof does, and is not hit by a kill that picks processes by sprof's name. */
void witness_start(struct witness *witness)
{
	int ends[2];
	*witness = (struct witness){.lifeline = -1};
	if (pipe2(ends, O_CLOEXEC) != 0)
		return;
	AUTO_CLOSE int reading = ends[0];
	witness->lifeline = ends[1];

	sigset_t all;
	sigfillset(&all);
	AUTO(posix_spawnattr_destroy) posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

	AUTO(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, reading, STDIN_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);

	char *const arguments[] = {"cat", NULL}, *const environment[] = {NULL};
	if (posix_spawn(&witness->pid, "/bin/cat", &actions, &attributes, arguments, environment))
		witness->pid = 0;
}

void witness_stop(struct witness *witness)
{
	cleanup_close(&witness->lifeline);
	if (witness->pid > 0) {
		kill(witness->pid, SIGKILL);
		waitpid(witness->pid, NULL, 0);
	}
	witness->pid = 0;
}

static uint64_t pending_in(pid_t pid)
{
	AUTO_FREE char *status = procfs_read(NULL, "%d/status", pid);
	const char *pending = procfs_status_text(status, "ShdPnd");
	return pending ? strtoull(pending, NULL, 16) : 0;
}

bool witness_saw(struct witness *witness, int signal)
{
	uint64_t bit = UINT64_C(1) << (signal - 1);
	if (pending_in(witness->pid) & bit) {
		/* Its pending signal cannot be cleared. Old and new overlap, to miss none. */
		AUTO(witness_stop) struct witness used = *witness;
		witness_start(witness);
		witness->seen = used.seen | pending_in(used.pid);
	}
	bool saw = witness->seen & bit;
	witness->seen &= ~bit;
	return saw;
}
