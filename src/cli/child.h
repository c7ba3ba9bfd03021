/* A launched command, from its start to its exit status. */
#pragma once

#include "record/settings.h"
#include "target/group_signal_probe.h"
#include "target/launch.h"

struct child {
	pid_t pid; /* 0 when there is none, or no longer */
	struct group_signal_probe probe;
	bool adopts_orphans; /* they become sprof's children, and must be reaped */
	bool was_terminated;
	int fatal_signal; /* that it died of, once it is collected; or 0 */
};

/*
 * Starts settings->command, and fills in the pid and any heap channel. `request` brings what the
 * command inherits. Returns 0, or the exit status after saying why it could not.
 */
int child_start(struct child *child, struct record_settings *settings,
		struct launch_request request);

/* Passes on a signal that sprof got, unless the command has had it too. */
void child_relay(struct child *child, int signal);
/* The terminal's stop signal that the command has sent to itself alone, or 0. */
int child_stop_signal(const struct child *child);
/* Sends SIGTERM, once, if there is a command. One other thread may call this. */
void child_terminate(struct child *child);

void child_reap_orphans(struct child *child);

bool child_has_ended(const struct child *child);
/* Returns false while it runs. `status` is as a shell would give it. */
bool child_collect(struct child *child, int *status);
