#include "record/stack/majority.h"

#include <string.h>

/* Samples beyond these count against every chain, which can only make the answer shorter. */
enum { MOST_ACTIVITIES = 256 };

void activity_tally_deinit(struct activity_tally *tally)
{
	array_for_each (tallied, &tally->activities)
		raw_stack_release(tallied->activity.stack);
	array_deinit(&tally->activities);
	tally->total = 0;
}

void activity_tally_add(struct activity_tally *tally, struct raw_activity activity)
{
	tally->total++;
	array_for_each (tallied, &tally->activities) {
		if (memcmp(&tallied->activity, &activity, sizeof activity) == 0) {
			tallied->count++;
			return;
		}
	}
	if (tally->activities.count == MOST_ACTIVITIES)
		return;
	raw_stack_hold(activity.stack);
	array_push(&tally->activities, (struct tallied_activity){activity, 1});
}

/* Native frames have no names yet, so each address is a function of its own. */
static bool is_same_function(const struct raw_frame *a, const struct raw_frame *b)
{
	if (a == b || a->image || b->image)
		return a == b;
	const char *left = CONTAINER_OF(a, const struct named_frame, raw)->text;
	const char *right = CONTAINER_OF(b, const struct named_frame, raw)->text;
	return strcmp(left, right) == 0 && strcmp(strchr(left, 0) + 1, strchr(right, 0) + 1) == 0;
}

/* From the root. */
static uint32_t shared_depth(const struct raw_stack *a, const struct raw_stack *b)
{
	uint32_t depth = 0;
	while (depth < MIN(a->depth, b->depth) &&
	       is_same_function(a->frames[a->depth - 1 - depth], b->frames[b->depth - 1 - depth]))
		depth++;
	return depth;
}

/* How much of the stack, from its root, over half of the samples share. */
static uint32_t majority_depth(const struct activity_tally *tally, const struct raw_stack *stack)
{
	AUTO_ARRAY ARRAY(uint64_t) counts = {0};
	array_extend(&counts, (size_t)stack->depth + 1);
	array_for_each (other, &tally->activities)
		counts.items[shared_depth(stack, other->activity.stack)] += other->count;
	uint32_t depth = stack->depth;
	for (uint64_t sharing = counts.items[depth]; depth > 1 && 2 * sharing <= tally->total;)
		sharing += counts.items[--depth];
	return depth;
}

struct raw_activity activity_tally_majority(const struct activity_tally *tally,
					    struct stack_table *table)
{
	const struct tallied_activity *best = &tally->activities.items[0];
	uint32_t best_depth = 0;
	uint64_t waiting = 0;
	array_for_each (tallied, &tally->activities) {
		uint32_t depth = majority_depth(tally, tallied->activity.stack);
		waiting += tallied->activity.state == STATE_WAITING ? tallied->count : 0;
		if (depth > best_depth || (depth == best_depth && tallied->count > best->count)) {
			best = tallied;
			best_depth = depth;
		}
	}
	const struct raw_stack *stack = best->activity.stack;
	if (2 * best->count > tally->total)
		return best->activity;
	raw_frame_list callers = {
		.items = (const struct raw_frame **)&stack->frames[stack->depth - best_depth],
		.count = best_depth};
	stack = stack_table_stack(table, &callers, stack->truncated);
	return 2 * waiting > tally->total ? waiting_in(stack, NO_SYSCALL) : running_in(stack);
}
