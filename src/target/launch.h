/* Starts a command as a shell would have, in two steps, so that sprof can check it in between. */
#pragma once

#include "base/error.h"

#include <signal.h>
#include <sys/resource.h>

/* What sprof changes in itself and the command must not inherit. */
struct inheritance {
	sigset_t signal_mask;
	bool ignores_children;
	struct rlimit fd_limit;
};

struct launch_request {
	const char *program; /* from launch_find_program */
	char *const *arguments;
	char *const *environment;
	int standard_fds[3]; /* what each is replaced with, or -1 */
	struct inheritance inheritance;
};

struct launch {
	pid_t pid;
	int socket;
};

/* Searches PATH and returns a new string. `error->number` tells missing from not executable. */
char *launch_find_program(const char *name, struct error *error);

/* Forks, and holds the child just before its exec. */
bool launch_prepare(struct launch *launch, const struct launch_request *request,
		    struct error *error);
/* Lets the child exec, and returns once it has. On failure the child is gone. */
bool launch_release(struct launch *launch, const char *name, struct error *error);
void launch_abandon(struct launch *launch);
