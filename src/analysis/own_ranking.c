#include "analysis/own_ranking.h"

#include "base/cleanup.h"
#include "code/ownership.h"

void own_ranking_init(struct own_ranking *own, const struct profile *profile,
		      const struct scope *scope, const bool *idle)
{
	const struct catalog *catalog = &profile->catalog;
	*own = (struct own_ranking){0};
	place_table_init(&own->functions, catalog, false);
	place_table_init(&own->lines, catalog, true);
	AUTO(ranking_deinit) struct ranking functions = {.places = &own->functions};
	AUTO(ranking_deinit) struct ranking lines = {.places = &own->lines};
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		uint64_t amount =
			idle[entry->activity.thread] ? 0 : scope_amount(scope, profile, entry);
		own->whole += amount;
		struct stack stack = catalog_stack(catalog, entry->activity.stack);
		frame_id frame = amount ? nearest_own_frame(catalog, stack) : 0;
		if (!frame)
			continue;
		own->amount += amount;
		own->in_libraries += frame != stack.frames[0] ? amount : 0;
		ranking_add_stack(&lines, (struct stack){&frame, 1, false}, RANK_AMOUNT, amount);
		ranking_add_stack(&functions, (struct stack){&frame, 1, false}, RANK_AMOUNT,
				  amount);
	}
	own->by_function = ranking_list(&functions, self_column(RANK_AMOUNT));
	own->by_line = ranking_list(&lines, self_column(RANK_AMOUNT));
}

void own_ranking_deinit(struct own_ranking *own)
{
	place_table_deinit(&own->functions);
	place_table_deinit(&own->lines);
	array_deinit(&own->by_function);
	array_deinit(&own->by_line);
}
