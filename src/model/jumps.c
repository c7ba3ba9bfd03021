/*
 * A jump starts from the largest step that is still free, and spreads to steps of its own order
 * of size that follow closely. So a steady trickle neither hides a jump nor joins two.
 */
#include "model/jumps.h"

#include "base/clock.h"

#include <stdlib.h>

#define LONGEST_PAUSE_USEC (50 * USEC_PER_MSEC)
enum { SMALLEST_STEP_RATIO = 16 };

/* All that a thread grew at one instant. */
struct step {
	int64_t ts_usec;
	thread_id thread;
	uint64_t bytes;
	bool taken;
};

typedef ARRAY(struct step) step_list;

static int by_thread_and_time(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	return COMPARE(a->thread, b->thread) ?: COMPARE(a->ts_usec, b->ts_usec);
}

static int by_step_size(const void *left, const void *right)
{
	const struct step *a = *(struct step *const *)left, *b = *(struct step *const *)right;
	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a, b);
}

static int by_jump_size(const void *left, const void *right)
{
	const struct jump *a = left, *b = right;
	return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->from_usec, b->from_usec);
}

static step_list list_steps(const struct timeline *timeline)
{
	step_list steps = {0};
	array_for_each (growth, &timeline->growth)
		array_push(&steps,
			   (struct step){growth->ts_usec, growth->thread, growth->bytes, false});
	array_sort(&steps, by_thread_and_time);

	size_t count = 0;
	array_for_each (step, &steps) {
		if (count && by_thread_and_time(&steps.items[count - 1], step) == 0)
			steps.items[count - 1].bytes += step->bytes;
		else
			steps.items[count++] = *step;
	}
	steps.count = count;
	return steps;
}

/* The jump's last step in a direction, which is 1 or -1. */
static struct step *spread(const step_list *steps, struct step *seed, int direction)
{
	struct step *edge = seed;
	const struct step *limit = direction < 0 ? steps->items : steps->items + steps->count - 1;
	for (struct step *step = seed; step != limit;) {
		step += direction;
		if (step->taken || step->thread != seed->thread ||
		    llabs(step->ts_usec - edge->ts_usec) > LONGEST_PAUSE_USEC)
			break;
		if (step->bytes >= seed->bytes / SMALLEST_STEP_RATIO)
			edge = step;
	}
	return edge;
}

jump_list find_jumps(const struct timeline *timeline)
{
	AUTO_ARRAY step_list steps = list_steps(timeline);
	AUTO_ARRAY ARRAY(struct step *) seeds = {0};
	array_for_each (step, &steps)
		array_push(&seeds, step);
	array_sort(&seeds, by_step_size);

	jump_list jumps = {0};
	array_for_each (seed, &seeds) {
		if ((*seed)->taken)
			continue;
		struct step *first = spread(&steps, *seed, -1), *last = spread(&steps, *seed, 1);
		struct jump jump = {first->ts_usec, last->ts_usec + 1, first->thread, 0};
		for (struct step *step = first; step <= last; step++) {
			step->taken = true;
			jump.bytes += step->bytes;
		}
		array_push(&jumps, jump);
	}
	array_sort(&jumps, by_jump_size);
	return jumps;
}
