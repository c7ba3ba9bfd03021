/* One recording from the command line's side: the target's start, signals, and the exit status. */
#pragma once

#include "cli/child.h"
#include "cli/record_options.h"
#include "record/recorder.h"

/* For a command that takes over the terminal. Any of it may be NULL. */
struct session_screen {
	void *context;
	void (*leave)(void *context); /* before sprof stops, or dies of a signal */
	void (*enter)(void *context); /* after it is continued */
	void (*resize)(void *context);
};

struct session {
	/* The caller may change these between init and start. */
	int standard_fds[3]; /* a launched command's, or -1 for sprof's own */
	struct session_screen screen;

	struct record_options *options;
	struct sink *sink;
	struct recorder *recorder;
	struct child child;
	int signal_fd;
	bool gate_failed;
	bool watches_reader; /* of standard output */
	int64_t asked_to_end_nsec;
};

/* Takes the sink, and returns one that also prints the notices. */
struct sink *sink_with_console(struct sink *sink);

void session_init(struct session *session, struct record_options *options);

/* Opens the output that the options ask for. Returns NULL after saying why it could not. */
struct sink *session_open_output(struct session *session);
/* The exit status for a failure of sprof's own. */
int session_failure(const struct session *session);

/*
 * Takes the sink, which is NULL if it could not be opened. Returns 0, or the exit status after
 * saying why it could not start.
 */
int session_start(struct session *session, struct sink *sink);

/*
 * Deals with signals for up to `timeout_msec`, or until `fd` (if not -1) is readable. Returns
 * false once the recording is written.
 */
bool session_wait(struct session *session, int timeout_msec, int fd);

/* Ends the recording if it has not ended, waits for a launched command, and returns the status. */
int session_finish(struct session *session);
