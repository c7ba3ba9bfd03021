#include "analysis/function_table.h"

#include "base/alloc.h"
#include "base/cleanup.h"

void function_table_init(struct function_table *functions, const struct profile *profile,
			 unsigned grouping)
{
	const struct catalog *catalog = &profile->catalog;
	bool lines = profile->view.lines && !(grouping & WITHOUT_LINES);
	*functions = (struct function_table){
		.profile = profile,
		.grouping = grouping | (lines ? BY_LINE : 0) |
			    (profile->view.split_threads ? BY_THREAD : 0),
		.stack_chains = xcalloc(interner_count(&catalog->stacks) + 1, sizeof(chain_id)),
	};
	place_table_init(&functions->places, catalog, functions->grouping & BY_LINE);
}

void function_table_deinit(struct function_table *functions)
{
	place_table_deinit(&functions->places);
	interner_deinit(&functions->chains);
	free(functions->stack_chains);
}

chain_id function_table_chain_of(struct function_table *functions, stack_id id)
{
	if (functions->stack_chains[id])
		return functions->stack_chains[id];
	struct stack stack = catalog_stack(&functions->profile->catalog, id);
	size_t depth = (size_t)stack.depth + stack.truncated;
	AUTO_FREE place_id *places = xcalloc(depth, sizeof *places);
	for (uint32_t i = 0; i < stack.depth; i++)
		places[i] = place_table_add_frame(&functions->places, stack.frames[i]);
	if (stack.truncated)
		places[stack.depth] = place_table_add_truncation(&functions->places);
	functions->stack_chains[id] =
		interner_add(&functions->chains, places, depth * sizeof *places);
	return functions->stack_chains[id];
}

static int by_thread_and_cost(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	if (a->thread != b->thread)
		return COMPARE(a->thread, b->thread);
	return COMPARE(b->cost.amount, a->cost.amount) ?: COMPARE(a->chain, b->chain);
}

row_list function_table_rows(struct function_table *functions)
{
	const struct profile *profile = functions->profile;
	AUTO(interner_deinit) struct interner keys = {0};
	row_list rows = {0};
	for (uint32_t i = 1; i <= table_count(&profile->entries); i++) {
		const struct profile_entry *entry = profile_entry(profile, i);
		struct cost cost = entry->costs[profile->view.metric];
		if (!cost.amount)
			continue;
		thread_id thread = entry->activity.thread;
		struct row row = {
			.thread = functions->grouping & BY_THREAD ? thread : 0,
			.pid = functions->grouping & BY_PROCESS
				       ? profile_thread(profile, thread)->pid
				       : 0,
			.allocator = functions->grouping & BY_ALLOCATOR ? entry->allocator : 0,
			.chain = function_table_chain_of(functions, entry->activity.stack),
		};
		size_t index = interner_add(&keys, &row, offsetof(struct row, cost)) - 1;
		if (index >= rows.count)
			array_push(&rows, row);
		cost_add(&rows.items[index].cost, cost);
	}
	array_sort(&rows, by_thread_and_cost);
	return rows;
}

uint64_t function_table_weight(const struct function_table *functions, struct cost cost)
{
	const struct profile *profile = functions->profile;
	return profile_counts_bytes(profile) ? cost.amount
					     : cost.amount / (uint64_t)profile->interval_usec;
}
