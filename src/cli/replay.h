/* What report and convert share: their options, and reading streams into an output. */
#pragma once

#include <stdbool.h>

struct replay_command {
	const char *name;
	const char *help;  /* the options that they share follow it */
	bool needs_format; /* there is no default */
};

int replay_main(const struct replay_command *command, int argc, char **argv);
