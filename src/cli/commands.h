/* The commands. Each takes the words from its own name on, and returns the exit status. */
#pragma once

enum {
	EXIT_USAGE = 2,
	EXIT_REGRESSION = 3, /* of --fail-over */
	/* For a launched command, whose own statuses are passed on. */
	EXIT_SPROF_FAILED = 125,
	EXIT_NOT_EXECUTABLE = 126,
	EXIT_NOT_FOUND = 127,
};

int record_main(int argc, char **argv);
int dump_main(int argc, char **argv);
int report_main(int argc, char **argv);
int convert_main(int argc, char **argv);
int top_main(int argc, char **argv);
