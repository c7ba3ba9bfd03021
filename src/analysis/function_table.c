#include "analysis/function_table.h"

#include "base/alloc.h"
#include "base/cleanup.h"

struct place_key {
	string_id function;
	string_id path;
	int32_t line;
};

void function_table_init(struct function_table *functions, const struct profile *profile,
			 unsigned grouping)
{
	const struct catalog *catalog = &profile->catalog;
	*functions = (struct function_table){
		.profile = profile,
		.grouping = grouping | (profile->view.lines ? BY_LINE : 0) |
			    (profile->view.split_threads ? BY_THREAD : 0),
		.places = TABLE_OF(struct place),
		.frame_places = xcalloc(interner_count(&catalog->frames) + 1, sizeof(place_id)),
		.stack_chains = xcalloc(interner_count(&catalog->stacks) + 1, sizeof(chain_id)),
	};
}

void function_table_deinit(struct function_table *functions)
{
	table_deinit(&functions->places);
	interner_deinit(&functions->chains);
	free(functions->frame_places);
	free(functions->stack_chains);
}

static place_id add_place(struct function_table *functions, struct place_key key,
			  struct place place)
{
	place_id id = table_add(&functions->places, &key, sizeof key);
	*(struct place *)table_value(&functions->places, id) = place;
	return id;
}

place_id function_table_place_of(struct function_table *functions, frame_id id)
{
	if (!functions->frame_places[id]) {
		const struct catalog *catalog = &functions->profile->catalog;
		const struct frame *frame = catalog_frame(catalog, id);
		struct place place = place_of_frame(catalog, id, functions->grouping & BY_LINE);
		functions->frame_places[id] = add_place(
			functions, (struct place_key){frame->function, frame->path, place.line},
			place);
	}
	return functions->frame_places[id];
}

chain_id function_table_chain_of(struct function_table *functions, stack_id id)
{
	if (functions->stack_chains[id])
		return functions->stack_chains[id];
	struct stack stack = catalog_stack(&functions->profile->catalog, id);
	size_t depth = (size_t)stack.depth + stack.truncated;
	AUTO_FREE place_id *places = xcalloc(depth, sizeof *places);
	for (uint32_t i = 0; i < stack.depth; i++)
		places[i] = function_table_place_of(functions, stack.frames[i]);
	if (stack.truncated)
		places[stack.depth] = add_place(
			functions, (struct place_key){.line = -1},
			(struct place){TRUNCATED_NAME, "", "", .language = LANGUAGE_MARKER});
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
