#include "target/cat.h"

#include "base/cleanup.h"

#include <limits.h>
#include <signal.h>
#include <spawn.h>

pid_t cat_start(int input, int output, bool blocks_signals)
{
	sigset_t all;
	sigfillset(&all);
	AUTO(posix_spawnattr_destroy) posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &all);
	posix_spawnattr_setflags(&attributes, blocks_signals ? POSIX_SPAWN_SETSIGMASK : 0);

	/* It must not keep sprof's own output open: a reader would wait for its end. */
	AUTO(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output < 0 ? STDIN_FILENO : output,
					 STDOUT_FILENO);
	posix_spawn_file_actions_addclose(&actions, STDERR_FILENO);

	pid_t pid;
	char *const arguments[] = {CAT_NAME, NULL}, *const environment[] = {NULL};
	const char *program = access("/bin/cat", X_OK) == 0 ? "/bin/cat" : "/proc/self/exe";
	errno = posix_spawn(&pid, program, &actions, &attributes, arguments, environment);
	return errno ? 0 : pid;
}

int cat_main(void)
{
	char chunk[PIPE_BUF];
	for (ssize_t size; (size = read(STDIN_FILENO, chunk, sizeof chunk)) > 0;)
		if (fwrite(chunk, (size_t)size, 1, stdout) != 1 || fflush(stdout) != 0)
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
