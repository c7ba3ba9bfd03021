#include "record/account/fault_streak.h"

#include "base/clock.h"

#include <string.h>
#include <sys/param.h>

#define SHORTEST_STREAK_NSEC (80 * NSEC_PER_MSEC)
#define LONGEST_REST_NSEC (30 * NSEC_PER_MSEC)
#define WAKING_NSEC (2 * NSEC_PER_MSEC)
#define LONGEST_WAKING_NSEC (20 * NSEC_PER_MSEC)

enum {
	/* The last rest of a streak stays in doubt, so each is a small part of it. */
	STREAK_PER_REST = 16,
	LEAST_BYTES_PER_MSEC = 400 * 1024,
};

void fault_streak_deinit(struct fault_streak *streak)
{
	raw_stack_release(streak->stack);
	*streak = (struct fault_streak){0};
}

static bool have_same_callers(const struct raw_stack *a, const struct raw_stack *b)
{
	return a == b ||
	       (a->depth == b->depth && a->depth > 1 &&
		memcmp(a->frames + 1, b->frames + 1, (a->depth - 1) * sizeof(void *)) == 0);
}

static void begin(struct fault_streak *streak, int64_t nsec)
{
	streak->began_nsec = nsec;
	streak->sampled_bytes = 0;
}

void fault_streak_note(struct fault_streak *streak, const struct raw_charge *sample, int64_t nsec)
{
	bool is_same_thread = streak->stack && sample->thread.tid == streak->thread.tid;
	if (is_same_thread && have_same_callers(sample->stack, streak->stack)) {
		streak->sampled_bytes += sample->bytes;
		streak->is_confirmed |= streak->phase == STREAK_WAKING && nsec > streak->phase_nsec;
	} else if (streak->phase != STREAK_SAMPLED) {
		/* Other threads are sampled all along. */
		streak->is_broken |= is_same_thread;
	} else {
		raw_stack_assign(&streak->stack, sample->stack);
		streak->thread = sample->thread;
		begin(streak, nsec);
	}
}

static bool is_fast(uint64_t bytes, int64_t nsec)
{
	return bytes >= (uint64_t)(nsec / NSEC_PER_MSEC) * LEAST_BYTES_PER_MSEC;
}

static bool has_earned_a_rest(const struct fault_streak *streak, int64_t now_nsec)
{
	int64_t nsec = now_nsec - streak->began_nsec;
	return streak->stack && nsec >= SHORTEST_STREAK_NSEC &&
	       is_fast(streak->sampled_bytes, nsec);
}

static int64_t rest_nsec(const struct fault_streak *streak)
{
	return MIN((streak->phase_nsec - streak->began_nsec) / STREAK_PER_REST, LONGEST_REST_NSEC);
}

static void enter(struct fault_streak *streak, enum streak_phase phase, int64_t now_nsec)
{
	streak->phase = phase;
	streak->phase_nsec = now_nsec;
}

static enum rest_outcome judge(const struct fault_streak *streak, bool rises_fast, int64_t now_nsec)
{
	if (streak->phase == STREAK_SAMPLED)
		return NO_REST;
	if (streak->is_confirmed && !streak->is_broken)
		return REST_CONFIRMED;
	bool is_late = streak->phase == STREAK_WAKING &&
		       now_nsec - streak->phase_nsec > LONGEST_WAKING_NSEC;
	return streak->is_broken || !rises_fast || is_late ? REST_IN_DOUBT : REST_GOES_ON;
}

enum rest_outcome fault_streak_advance(struct fault_streak *streak, uint64_t rise_bytes,
				       int64_t elapsed_nsec, int64_t now_nsec)
{
	bool rises_fast = is_fast(rise_bytes, elapsed_nsec);
	enum rest_outcome outcome = judge(streak, rises_fast, now_nsec);
	streak->is_broken = streak->is_confirmed = false;
	if (outcome == REST_IN_DOUBT || (outcome == REST_CONFIRMED && !rises_fast) ||
	    (outcome == NO_REST && rise_bytes == 0)) {
		begin(streak, now_nsec);
		enter(streak, STREAK_SAMPLED, now_nsec);
	} else if (outcome == REST_CONFIRMED ||
		   (outcome == NO_REST && rises_fast && has_earned_a_rest(streak, now_nsec))) {
		enter(streak, STREAK_RESTING, now_nsec);
	} else if (streak->phase == STREAK_RESTING && now_nsec >= fault_streak_due_nsec(streak)) {
		enter(streak, STREAK_WAKING, now_nsec);
	}
	return outcome;
}

int64_t fault_streak_due_nsec(const struct fault_streak *streak)
{
	if (streak->phase == STREAK_SAMPLED)
		return INT64_MAX;
	return streak->phase_nsec +
	       (streak->phase == STREAK_RESTING ? rest_nsec(streak) : WAKING_NSEC);
}
