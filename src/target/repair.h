/*
 * Undoes what a stop did to a system call. A stop sets the thread's pending-signal flag, and the
 * call that it is in fails or returns short. That call is then made again, in whole or for its
 * remainder, and the thread is followed with PTRACE_SYSCALL until the call ends.
 *
 * Only registers are changed. While a remainder runs they are not the program's, and the tracer's
 * death would leave it a wrong count. So that this is rare, a thread that goes on making long
 * calls of the same kind stays followed, and those calls are never stopped at all.
 */
#pragma once

#include "target/ptrace_stop.h"

enum repair_phase {
	PHASE_NOT_FOLLOWED,
	PHASE_REWOUND, /* the thread is about to make the call again */
	PHASE_IN_CALL,
	PHASE_BETWEEN_CALLS,
};

/* Starts as zeros. Only repair.c writes it. */
struct repair {
	enum repair_phase phase;
	struct registers registers; /* in the call */
	struct system_call call;    /* as the program made it, with the result that it has so far */
	int64_t entered_nsec;

	int64_t cut_result; /* of the call when it was first cut, or 0 */
	bool is_remainder;  /* so the thread's registers are not the program's */
	int64_t remainder_size;
	unsigned attempts;   /* since the call last made progress */
	bool is_interrupted; /* sprof's own interrupt has met the call */
	bool is_given_up;
	int extra_signal; /* which the remainder has raised, and the program must not get */

	long cut_number;     /* the kind of call that was last cut */
	int64_t credit_nsec; /* such calls earn it by their length, and stops spend it */
};

enum repair_action {
	ACTION_DETACH,
	ACTION_FOLLOW,	  /* to the next entry or exit of a call */
	ACTION_INTERRUPT, /* to a stop from which the thread can be detached */
};

enum repair_outcome {
	OUTCOME_NONE,
	OUTCOME_RESTARTED,  /* a call that had failed */
	OUTCOME_COMPLETED,  /* a transfer that was short */
	OUTCOME_LEFT_SHORT, /* from here on, harm */
	OUTCOME_LEFT_FAILED,
	OUTCOME_ENDLESS, /* ignored signals end each attempt, so the call was restarted unfollowed
			  */
};

struct repair_step {
	enum repair_action action;
	int signal; /* to pass on */
	enum repair_outcome outcome;
};

/* Takes each stop of the thread. With `is_leaving`, it is detached as soon as that is safe. */
struct repair_step repair_advance(struct repair *repair, struct stop *stop, bool is_leaving);
/* The call will not be made again when it next returns. */
void repair_give_up(struct repair *repair);

bool repair_is_in_call(const struct repair *repair);
/* Whether the thread could be harmed if its tracer ended now. */
bool repair_needs_tracer(const struct repair *repair);
