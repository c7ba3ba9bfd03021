/*
 * Tells a signal sent to sprof alone from one sent to its whole process group, which a launched
 * command has had too. Nothing in siginfo says which it was, so an idle process in the group,
 * with all signals blocked, bears witness.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct witness {
	pid_t pid; /* 0 if none could be started */
	int lifeline;
	uint64_t seen; /* signals, a bit each, that were not yet asked about */
};

void witness_start(struct witness *witness);
void witness_stop(struct witness *witness);

/* Whether the group has had the signal since this last returned true. */
bool witness_saw(struct witness *witness, int signal);
