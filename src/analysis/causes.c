#include "analysis/causes.h"

void causes_deinit(struct causes *causes)
{
	interner_deinit(&causes->chains);
	array_deinit(&causes->by_stack);
}

uint32_t cause_of(struct causes *causes, const struct catalog *catalog, stack_id id)
{
	array_extend(&causes->by_stack, (size_t)id + 1);
	if (causes->by_stack.items[id])
		return causes->by_stack.items[id];
	struct stack stack = catalog_stack(catalog, id);
	AUTO_ARRAY ARRAY(string_id) functions = {0};
	for (uint32_t i = 0; i < stack.depth; i++)
		array_push(&functions, catalog_frame(catalog, stack.frames[i])->function);
	return causes->by_stack.items[id] = interner_add(&causes->chains, functions.items,
							 functions.count * sizeof *functions.items);
}
