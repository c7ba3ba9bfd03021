#include "analysis/profile_ranking.h"

#include "analysis/frame_totals.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "code/ownership.h"

#include <string.h>

uint64_t scope_amount(const struct scope *scope, const struct profile *profile,
		      const struct profile_entry *entry)
{
	const struct activity *activity = &entry->activity;
	if (!phase_set_has(scope->phases, phase_of(activity)) ||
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
	return scope->phases == ANY_PHASE && !scope->thread && !scope->thread_name;
}

struct cost scope_cost(const struct scope *scope, const struct profile *profile)
{
	if (is_everything(scope))
		return profile->totals[profile->view.metric];
	struct cost sum = {0};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++)
		if (scope_amount(scope, profile, profile_entry(profile, row)))
			cost_add(&sum, profile_entry(profile, row)->costs[profile->view.metric]);
	return sum;
}

uint64_t scope_total(const struct scope *scope, const struct profile *profile)
{
	return scope_cost(scope, profile).amount;
}

int by_rank_total(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;
	return COMPARE(rank_total(b), rank_total(a)) ?: COMPARE(a->place, b->place);
}

/* The innermost frame outside the kernel and the library that made the call. */
static frame_id waiter_in(const struct catalog *catalog, struct stack stack)
{
	stack = user_stack(catalog, stack);
	const struct frame *leaf = catalog_frame(catalog, stack.frames[0]);
	bool in_library = !catalog_language(catalog, leaf->language)->interpreted &&
			  strstr(catalog_string(catalog, leaf->module), ".so");
	for (uint32_t i = 1; in_library && i < stack.depth; i++)
		if (catalog_frame(catalog, stack.frames[i])->module != leaf->module)
			return stack.frames[i];
	return stack.frames[0];
}

/* A queued thread is mostly still in the call that it woke from. */
static bool is_in_call(const struct activity *activity)
{
	return activity->syscall || activity->queued;
}

frame_id main_frame_of(const struct catalog *catalog, const struct activity *activity)
{
	struct stack stack = catalog_stack(catalog, activity->stack);
	return nearest_own_frame(catalog, stack)
		       ?: is_in_call(activity) ? waiter_in(catalog, stack)
					       : user_stack(catalog, stack).frames[0];
}

static void add_frame_totals(struct ranking *ranking, const struct profile *profile)
{
	AUTO_FREE struct function_total *totals =
		estimate_function_totals(profile, ranking->places);
	array_for_each (frame, &profile->frame_totals) {
		struct function_total *left =
			&totals[place_table_add_frame(ranking->places, frame->frame)];
		uint64_t total = MIN(MAX(frame->cumulative, frame->self), left->amount);
		left->amount -= total;
		ranking_begin_stack(ranking);
		ranking_add_frame(ranking, frame->frame, RANK_AMOUNT, frame->self, total);
		ranking_rank_of(ranking, frame->frame)->total_is_bound = left->is_upper_bound;
	}
}

rank_list rank_functions(const struct profile *profile, const struct scope *scope,
			 struct place_table *places)
{
	AUTO(ranking_deinit) struct ranking ranking = {.places = places};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		uint64_t amount = scope_amount(scope, profile, entry);
		if (!amount)
			continue;
		struct stack stack = catalog_stack(&profile->catalog, entry->activity.stack);
		ranking_add_stack(&ranking, stack, RANK_AMOUNT, amount);
		rank_add(ranking_rank_of(&ranking, stack.frames[0]), RANK_ALLOCATIONS,
			 entry->costs[profile->view.metric].count, 0);
		frame_id shown = main_frame_of(&profile->catalog, &entry->activity);
		if (is_in_call(&entry->activity) || shown != stack.frames[0])
			rank_add(ranking_rank_of(&ranking, shown), RANK_WAITED, amount, 0);
	}
	if (is_everything(scope) && profile->frame_totals.count)
		add_frame_totals(&ranking, profile);
	return ranking_list(&ranking, self_column(RANK_AMOUNT));
}

struct variances *find_variances(const struct profile *profile, const struct scope *scope,
				 struct place_table *places)
{
	size_t size = (size_t)place_table_count(places) + 1;
	struct variances *variances = xcalloc(size, sizeof *variances);
	AUTO_FREE uint32_t *counted_in = xcalloc(size, sizeof *counted_in);
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		if (!scope_amount(scope, profile, entry))
			continue;
		double variance = entry->costs[profile->view.metric].variance;
		struct stack stack = catalog_stack(&profile->catalog, entry->activity.stack);
		for (uint32_t i = 0; i < stack.depth; i++) {
			place_id place = place_table_add_frame(places, stack.frames[i]);
			variances[place].self += i == 0 ? variance : 0;
			variances[place].total += counted_in[place] == row ? 0 : variance;
			counted_in[place] = row;
		}
	}
	for (size_t i = 0; is_everything(scope) && i < profile->frame_totals.count; i++) {
		const struct profile_frame_total *frame = &profile->frame_totals.items[i];
		struct variances *sums = &variances[place_table_add_frame(places, frame->frame)];
		sums->self += (double)frame->self * (double)profile->interval_usec;
		sums->total += (double)frame->cumulative * (double)profile->interval_usec;
	}
	return variances;
}

rank_list rank_neighbours(const struct profile *profile, const struct scope *scope,
			  struct place_table *places, struct place_table *functions,
			  place_id function, enum neighbour side)
{
	AUTO(ranking_deinit) struct ranking ranking = {.places = places};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		uint64_t amount = scope_amount(scope, profile, entry);
		struct stack stack = catalog_stack(&profile->catalog, entry->activity.stack);
		ranking_begin_stack(&ranking);
		for (int64_t i = side == CALLEES; amount && i < stack.depth - (side == CALLERS);
		     i++)
			if (place_table_add_frame(functions, stack.frames[i]) == function)
				ranking_add_frame(&ranking, stack.frames[i + side], RANK_AMOUNT, 0,
						  amount);
	}
	return ranking_list(&ranking, total_column(RANK_AMOUNT));
}

static int by_thread_cost(const void *left, const void *right)
{
	const struct thread_cost *a = left, *b = right;
	return COMPARE(b->amounts[PHASE_CPU] + b->amounts[PHASE_QUEUED], a->amounts[PHASE_CPU] + a->amounts[PHASE_QUEUED])
		?: COMPARE(b->amounts[PHASE_WAITING], a->amounts[PHASE_WAITING])
		?: COMPARE(a->thread, b->thread);
}

static thread_cost_list rank_by_thread(const struct profile *profile, bool by_process)
{
	AUTO(interner_deinit) struct interner keys = {0};
	thread_cost_list costs = {0};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		const struct profile_thread *thread =
			profile_thread(profile, entry->activity.thread);
		uint64_t amount = entry->costs[profile->view.metric].amount;
		if (!amount)
			continue;
		int64_t key[] = {thread->origin, thread->pid, by_process ? 0 : thread->tid};
		size_t index = interner_add(&keys, key, sizeof key) - 1;
		if (index >= costs.count)
			array_push(&costs, (struct thread_cost){.thread = entry->activity.thread});
		costs.items[index].amounts[phase_of(&entry->activity)] += amount;
	}
	array_sort(&costs, by_thread_cost);
	return costs;
}

thread_cost_list rank_threads(const struct profile *profile)
{
	return rank_by_thread(profile, false);
}

thread_cost_list rank_processes(const struct profile *profile)
{
	return rank_by_thread(profile, true);
}
