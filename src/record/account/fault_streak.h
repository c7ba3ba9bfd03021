/*
 * An open page-fault event costs each fault about a twentieth, whatever its period. So a thread
 * whose time goes into the faults of one function is left without events for short rests. A rest
 * counts for that function only if the samples after it show the same one. All zeros is no streak.
 */
#pragma once

#include "record/writer/batch.h"

enum streak_phase { STREAK_SAMPLED, STREAK_RESTING, STREAK_WAKING };

struct fault_streak {
	enum streak_phase phase;
	struct thread_key thread;
	const struct raw_stack *stack; /* held; NULL if there is no streak */
	int64_t began_nsec;
	uint64_t sampled_bytes;
	int64_t phase_nsec; /* when that began */

	/* Of the samples since the latest advance. */
	bool is_broken;
	bool is_confirmed;
};

void fault_streak_deinit(struct fault_streak *streak);

/* A sample from that time, with the bytes of the small pages that it stands for. */
void fault_streak_note(struct fault_streak *streak, const struct raw_charge *sample, int64_t nsec);

enum rest_outcome { NO_REST, REST_GOES_ON, REST_CONFIRMED, REST_IN_DOUBT };

/* After each reading. The thread and the stack stay as they were until the next note. */
enum rest_outcome fault_streak_advance(struct fault_streak *streak, uint64_t rise_bytes,
				       int64_t elapsed_nsec, int64_t now_nsec);
/* When it needs the next reading, or INT64_MAX. */
int64_t fault_streak_due_nsec(const struct fault_streak *streak);
