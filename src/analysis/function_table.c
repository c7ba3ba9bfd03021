#include "analysis/function_table.h"

#include "base/alloc.h"
#include "base/cleanup.h"

struct place_key {
	string_id function;
	string_id path;
	int32_t line;
};

void digest_init(struct digest *digest, const struct profile *profile, unsigned grouping)
{
	const struct catalog *catalog = &profile->catalog;
	*digest = (struct digest){
		.profile = profile,
		.grouping = grouping | (profile->view.lines ? BY_LINE : 0) |
			    (profile->view.split_threads ? BY_THREAD : 0),
		.places = TABLE_OF(struct place),
		.frame_places = xcalloc(interner_count(&catalog->frames) + 1, sizeof(place_id)),
		.stack_chains = xcalloc(interner_count(&catalog->stacks) + 1, sizeof(chain_id)),
	};
}

void digest_deinit(struct digest *digest)
{
	table_deinit(&digest->places);
	interner_deinit(&digest->chains);
	free(digest->frame_places);
	free(digest->stack_chains);
}

static place_id add_place(struct digest *digest, struct place_key key, struct place place)
{
	place_id id = table_add(&digest->places, &key, sizeof key);
	*(struct place *)table_value(&digest->places, id) = place;
	return id;
}

place_id digest_place_of(struct digest *digest, frame_id id)
{
	if (!digest->frame_places[id]) {
		const struct catalog *catalog = &digest->profile->catalog;
		const struct frame *frame = catalog_frame(catalog, id);
		struct place place = place_of_frame(catalog, id, digest->grouping & BY_LINE);
		digest->frame_places[id] = add_place(
			digest, (struct place_key){frame->function, frame->path, place.line},
			place);
	}
	return digest->frame_places[id];
}

chain_id digest_chain_of(struct digest *digest, stack_id id)
{
	if (digest->stack_chains[id])
		return digest->stack_chains[id];
	struct stack stack = catalog_stack(&digest->profile->catalog, id);
	size_t depth = (size_t)stack.depth + stack.truncated;
	AUTO_FREE place_id *places = xcalloc(depth, sizeof *places);
	for (uint32_t i = 0; i < stack.depth; i++)
		places[i] = digest_place_of(digest, stack.frames[i]);
	if (stack.truncated)
		places[stack.depth] = add_place(
			digest, (struct place_key){.line = -1},
			(struct place){TRUNCATED_NAME, "", "", .language = LANGUAGE_MARKER});
	digest->stack_chains[id] = interner_add(&digest->chains, places, depth * sizeof *places);
	return digest->stack_chains[id];
}

static int by_thread_and_cost(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	if (a->thread != b->thread)
		return COMPARE(a->thread, b->thread);
	return COMPARE(b->cost.amount, a->cost.amount) ?: COMPARE(a->chain, b->chain);
}

row_list digest_rows(struct digest *digest)
{
	const struct profile *profile = digest->profile;
	AUTO(interner_deinit) struct interner keys = {0};
	row_list rows = {0};
	for (uint32_t i = 1; i <= table_count(&profile->entries); i++) {
		const struct profile_entry *entry = profile_entry(profile, i);
		struct cost cost = entry->costs[profile->view.metric];
		if (!cost.amount)
			continue;
		thread_id thread = entry->activity.thread;
		struct row row = {
			.thread = digest->grouping & BY_THREAD ? thread : 0,
			.pid = digest->grouping & BY_PROCESS ? profile_thread(profile, thread)->pid
							     : 0,
			.allocator = digest->grouping & BY_ALLOCATOR ? entry->allocator : 0,
			.chain = digest_chain_of(digest, entry->activity.stack),
		};
		size_t index = interner_add(&keys, &row, offsetof(struct row, cost)) - 1;
		if (index >= rows.count)
			array_push(&rows, row);
		cost_add(&rows.items[index].cost, cost);
	}
	array_sort(&rows, by_thread_and_cost);
	return rows;
}

uint64_t digest_weight(const struct digest *digest, struct cost cost)
{
	const struct profile *profile = digest->profile;
	return profile_counts_bytes(profile) ? cost.amount
					     : cost.amount / (uint64_t)profile->interval_usec;
}
