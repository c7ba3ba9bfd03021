#include "export/html/numbering.h"

#include "base/alloc.h"

static int by_frames_from_root(const void *left, const void *right)
{
	const struct stack *a = &((const struct numbered_stack *)left)->stack;
	const struct stack *b = &((const struct numbered_stack *)right)->stack;
	for (uint32_t i = 1; i <= MIN(a->depth, b->depth); i++)
		if (a->frames[a->depth - i] != b->frames[b->depth - i])
			return COMPARE(a->frames[a->depth - i], b->frames[b->depth - i]);
	return COMPARE(a->depth, b->depth) ?: COMPARE(a->truncated, b->truncated);
}

static void number_stacks(struct numbering *numbering, const struct catalog *catalog)
{
	uint32_t count = interner_count(&catalog->stacks);
	for (stack_id id = 1; id <= count; id++)
		array_push(&numbering->stacks,
			   (struct numbered_stack){catalog_stack(catalog, id), id});
	array_sort(&numbering->stacks, by_frames_from_root);

	numbering->stack_ids = xcalloc((size_t)count + 1, sizeof(stack_id));
	stack_id next = 1;
	array_for_each (stack, &numbering->stacks)
		numbering->stack_ids[stack->catalog_id] = next++;
}

static int by_stack_and_thread(const void *left, const void *right)
{
	const struct activity *a = left, *b = right;
	return COMPARE(a->stack, b->stack) ?: COMPARE(a->thread, b->thread);
}

static void number_activities(struct numbering *numbering, const struct profile *profile)
{
	AUTO_ARRAY ARRAY(struct activity) sorted = {0};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		struct activity activity = profile_entry(profile, row)->activity;
		activity.stack = numbering->stack_ids[activity.stack];
		array_push(&sorted, activity);
	}
	array_sort(&sorted, by_stack_and_thread);
	array_for_each (activity, &sorted)
		interner_add(&numbering->activities, activity, sizeof *activity);
}

void numbering_init(struct numbering *numbering, const struct profile *profile)
{
	*numbering = (struct numbering){0};
	number_stacks(numbering, &profile->catalog);
	number_activities(numbering, profile);
}

void numbering_deinit(struct numbering *numbering)
{
	array_deinit(&numbering->stacks);
	free(numbering->stack_ids);
	interner_deinit(&numbering->activities);
}

uint32_t numbering_activity_id(struct numbering *numbering, struct activity activity)
{
	activity.stack = numbering->stack_ids[activity.stack];
	return interner_add(&numbering->activities, &activity, sizeof activity);
}
