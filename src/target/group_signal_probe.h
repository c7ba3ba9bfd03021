/*
 * Tells a signal sent to sprof alone from one sent to its whole process group, which a launched
 * command has had too. Nothing in siginfo says which it was. The probe is an idle process in the
 * group with all signals blocked, so a group signal shows as pending in it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct group_signal_probe {
	pid_t pid; /* 0 if none could be started */
	int stdin_fd;
	uint64_t seen; /* signals, a bit each, that were not yet asked about */
};

void group_signal_probe_start(struct group_signal_probe *probe);
void group_signal_probe_stop(struct group_signal_probe *probe);
/* Tells a probe from sprof's other children. Any thread may call it. */
bool group_signal_probe_has_pid(pid_t pid);

/* Whether the group has had the signal since this last returned true. */
bool group_signal_probe_saw(struct group_signal_probe *probe, int signal);
