/* The options of the commands that sample a target. */
#pragma once

#include "cli/output_options.h"
#include "record/settings.h"

/* How a command differs from plain recording. */
struct record_command {
	const char *name;    /* as typed: "sprof", "sprof dump" */
	const char *usage;   /* the top of --help */
	bool snapshot;	     /* it takes only a pid, and no option that concerns time */
	int64_t window_usec; /* the default; 0 for the usual second */
};

/* Each is NULL unless it was given. */
struct core_options {
	char *path;
	char *program;
	char *sysroot;
};

struct record_options {
	struct record_settings settings;
	struct output_options output;
	struct core_options core;
	bool output_given;     /* any output or view option */
	bool interpreted_only; /* the user has said that an interpreter's frames are enough */
};

enum { OPTIONS_PARSED = -1 };

/* Returns OPTIONS_PARSED, or the exit status after help or a usage error. Deinit either way. */
int record_options_parse(struct record_options *options, const struct record_command *command,
			 int argc, char **argv);
void record_options_deinit(struct record_options *options);
