/* Stacks that differ only in their lines are one cause of growth. All zeros is empty. */
#pragma once

#include "model/catalog.h"

struct causes {
	struct interner chains;
	ARRAY(uint32_t) by_stack;
};

void causes_deinit(struct causes *causes);
/* They are numbered from 1. */
uint32_t cause_of(struct causes *causes, const struct catalog *catalog, stack_id id);
