/*
 * The ids that stacks and activities have in the page. Stacks with the same callers become
 * neighbours, as do the activities of a stack, so that the page mostly reads its memory in order.
 */
#pragma once

#include "analysis/profile.h"

struct numbered_stack {
	struct stack stack;
	stack_id catalog_id;
};

struct numbering {
	ARRAY(struct numbered_stack) stacks; /* in order of their new ids, from 1 */
	stack_id *stack_ids;		     /* by catalog id */
	struct interner activities;	     /* struct activity, with new stack ids */
};

void numbering_init(struct numbering *numbering, const struct profile *profile);
void numbering_deinit(struct numbering *numbering);

/* Takes an activity of the profile. One that has no entry there is added. */
uint32_t numbering_activity_id(struct numbering *numbering, struct activity activity);
