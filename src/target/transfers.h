/* Calls that move data and return a count: whether a stop made one short, and what remains of it.
 */
#pragma once

#include "target/arch.h"

/* What a call needs after a signal, or a stop, has ended it early. */
enum remedy {
	REMEDY_NONE,	  /* it is whole, or short for its own reasons */
	REMEDY_REPEAT,	  /* it has had no lasting effect */
	REMEDY_REMAINDER, /* it is made again for the rest, and the results are added */
	REMEDY_UNKNOWN,	  /* it was cut, and neither would be right */
};

/* Whether it did a part of what it was asked. Quick, and does not use the first argument. */
bool transfer_is_short(pid_t tid, const struct system_call *call);
/* For a call that is short. */
enum remedy transfer_remedy(pid_t tid, const struct system_call *call);
/* Whether a call that is starting is a transfer that does not idly wait for input. */
bool transfer_is_busy(pid_t tid, const struct system_call *call);

/*
 * Sets `next` to a call of the same number for the remainder, or for its first part, with the
 * result that it has if it is whole. What it needs in memory is written just below `scratch_end`.
 */
bool transfer_plan_remainder(pid_t tid, const struct system_call *call, uint64_t scratch_end,
			     struct system_call *next);
/* The signal that comes with this result of a remainder, but not with a short count; or 0. */
int transfer_extra_signal(pid_t tid, const struct system_call *call, int64_t result);
