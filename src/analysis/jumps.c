/*
 * A jump starts from the largest step that is in no jump yet, and extends to nearby steps of a
 * similar size. Slow steady growth therefore neither hides a jump nor joins two. A jump also ends
 * where several steps in a row have another cause, which marks the program's next phase.
 */
#include "analysis/jumps.h"

#include "analysis/causes.h"
#include "base/cleanup.h"
#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_PAUSE_USEC (50 * USEC_PER_MSEC)
enum { SMALLEST_STEP_RATIO = 16, STEPS_OF_PHASE = 5 };

/* All that a thread grew at one instant. */
struct step {
	int64_t ts_usec;
	thread_id thread;
	uint64_t bytes;
	uint32_t cause; /* the chain of functions that grew most */
	bool in_phase;	/* one of several in a row with this cause */
	bool taken;
};

typedef ARRAY(struct step) step_list;

static int by_thread_and_time(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	return COMPARE(a->thread, b->thread) ?: COMPARE(a->ts_usec, b->ts_usec);
}

static int by_instant_and_size(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	return by_thread_and_time(a, b) ?: COMPARE(b->bytes, a->bytes);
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

static bool is_slow_growth(const struct catalog *catalog, stack_id id)
{
	struct stack stack = catalog_stack(catalog, id);
	const struct frame *leaf = stack.depth ? catalog_frame(catalog, stack.frames[0]) : NULL;
	return leaf && strcmp(catalog_string(catalog, leaf->function), SLOW_GROWTH) == 0;
}

static step_list list_steps(const struct timeline *timeline)
{
	AUTO(causes_deinit) struct causes causes = {0};
	step_list steps = {0};
	array_for_each (growth, &timeline->growth)
		if (!is_slow_growth(timeline->catalog, growth->stack))
			array_push(&steps,
				   (struct step){growth->ts_usec, growth->thread, growth->bytes,
						 .cause = cause_of(&causes, timeline->catalog,
								   growth->stack)});
	array_sort(&steps, by_instant_and_size);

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

static void mark_phases(step_list *steps)
{
	for (size_t first = 0, end = 0; first < steps->count; first = end) {
		const struct step *start = &steps->items[first];
		while (end < steps->count && steps->items[end].thread == start->thread &&
		       steps->items[end].cause == start->cause)
			end++;
		for (size_t i = first; i < end; i++)
			steps->items[i].in_phase = end - first >= STEPS_OF_PHASE;
	}
}

/* The jump's last step in a direction, which is 1 or -1. */
static struct step *spread(const step_list *steps, struct step *seed, int direction)
{
	struct step *edge = seed;
	const struct step *limit = direction < 0 ? steps->items : steps->items + steps->count - 1;
	for (struct step *step = seed; step != limit;) {
		step += direction;
		if (step->taken || step->thread != seed->thread ||
		    (step->in_phase && step->cause != seed->cause) ||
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
	mark_phases(&steps);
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
