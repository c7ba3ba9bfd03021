#include "analysis/profile_ranking.h"

#include "base/cleanup.h"

#include <string.h>

uint64_t scope_amount(const struct scope *scope, const struct profile *profile,
		      const struct profile_entry *entry)
{
	const struct activity *activity = &entry->activity;
	if ((scope->state != ANY_STATE && scope->state != activity->state) ||
	    (scope->thread && scope->thread != activity->thread))
		return 0;
	if (scope->thread_name &&
	    strcmp(scope->thread_name,
		   profile_string(profile, profile_thread(profile, activity->thread)->name)) != 0)
		return 0;
	return entry->costs[profile->view.metric].amount;
}

/* Totals without stacks belong to no state or thread. */
static bool is_everything(const struct scope *scope)
{
	return scope->state == ANY_STATE && !scope->thread && !scope->thread_name;
}

uint64_t scope_total(const struct scope *scope, const struct profile *profile)
{
	if (is_everything(scope))
		return profile_total(profile);
	uint64_t total = 0;
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++)
		total += scope_amount(scope, profile, profile_entry(profile, row));
	return total;
}

void ranking_deinit(struct ranking *ranking)
{
	array_deinit(&ranking->frames);
	array_deinit(&ranking->places);
}

void ranking_begin_stack(struct ranking *ranking)
{
	ranking->stacks++;
}

static void add_score(score_list *scores, uint32_t id, uint32_t stack, struct cost self,
		      uint64_t total)
{
	if (id >= scores->count)
		array_extend(scores, (size_t)id + 1);
	struct score *score = &scores->items[id];
	score->rank.self += self.amount;
	score->rank.allocations += self.count;
	score->rank.total += score->counted_in == stack ? 0 : total;
	score->counted_in = stack;
}

void ranking_add(struct ranking *ranking, frame_id frame, struct cost self, uint64_t total)
{
	add_score(&ranking->frames, frame, ranking->stacks, self, total);
	add_score(&ranking->places, function_table_place_of(ranking->functions, frame),
		  ranking->stacks, self, total);
}

/* Places are numbered as they are met, leaf first, so among equals the innermost leads. */
static int by_cost(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;
	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?: COMPARE(a->place, b->place);
}

rank_list ranking_list(struct ranking *ranking)
{
	for (frame_id frame = 1; frame < ranking->frames.count; frame++) {
		const struct rank *line = &ranking->frames.items[frame].rank;
		if (!line->total)
			continue;
		struct rank *place =
			&ranking->places.items[function_table_place_of(ranking->functions, frame)]
				 .rank;
		if (!place->hottest ||
		    by_cost(line, &ranking->frames.items[place->hottest].rank) < 0)
			place->hottest = frame;
	}
	rank_list ranks = {0};
	for (place_id place = 1; place < ranking->places.count; place++) {
		struct rank rank = ranking->places.items[place].rank;
		rank.place = place;
		if (rank.total)
			array_push(&ranks, rank);
	}
	array_sort(&ranks, by_cost);
	return ranks;
}

frame_id waiter_in(const struct catalog *catalog, struct stack stack)
{
	const struct frame *leaf = catalog_frame(catalog, stack.frames[0]);
	bool in_library = !catalog_language(catalog, leaf->language)->interpreted &&
			  strstr(catalog_string(catalog, leaf->module), ".so");
	for (uint32_t i = 1; in_library && i < stack.depth; i++)
		if (catalog_frame(catalog, stack.frames[i])->module != leaf->module)
			return stack.frames[i];
	return stack.frames[0];
}

rank_list rank_functions(struct function_table *functions, const struct scope *scope)
{
	const struct profile *profile = functions->profile;
	AUTO(ranking_deinit) struct ranking ranking = {.functions = functions};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		uint64_t amount = scope_amount(scope, profile, entry);
		if (!amount)
			continue;
		struct stack stack = catalog_stack(&profile->catalog, entry->activity.stack);
		ranking_begin_stack(&ranking);
		ranking_add(&ranking, stack.frames[0], entry->costs[profile->view.metric], amount);
		for (uint32_t i = 1; i < stack.depth; i++)
			ranking_add(&ranking, stack.frames[i], (struct cost){0}, amount);
		if (entry->activity.syscall) {
			frame_id waiter = waiter_in(&profile->catalog, stack);
			ranking.places.items[function_table_place_of(functions, waiter)]
				.rank.waited += amount;
		}
	}
	if (is_everything(scope)) {
		array_for_each (frame, &profile->frame_totals) {
			ranking_begin_stack(&ranking);
			ranking_add(&ranking, frame->frame, (struct cost){.amount = frame->self},
				    MAX(frame->cumulative, frame->self));
		}
	}
	return ranking_list(&ranking);
}
