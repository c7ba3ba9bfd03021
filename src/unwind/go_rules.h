/* Rules for Go code, from the table by which its own runtime walks stacks. */
#pragma once

#include "image/go_table.h"
#include "unwind/rule.h"

/* Returns false for an address outside Go code. */
bool go_rule(const struct go_table *table, uint64_t address, bool is_return_address,
	     struct rule *rule);
