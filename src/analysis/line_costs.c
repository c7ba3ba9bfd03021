#include "analysis/line_costs.h"

#include "base/cleanup.h"
#include "code/ownership.h"

enum leaf_kind leaf_kind_of(const struct catalog *catalog, struct stack stack)
{
	enum leaf_kind kind = LEAF_INTERPRETED;
	for (uint32_t i = 0; i < stack.depth; i++) {
		struct place place = place_of_frame(catalog, stack.frames[i], false);
		if (place.interpreted)
			return kind;
		if (place.language != LANGUAGE_MARKER && !place.kernel)
			kind = MAX(kind, module_is_interpreter(place.module) ? LEAF_BUILT_IN
									     : LEAF_NATIVE);
	}
	return LEAF_INTERPRETED;
}

bool has_mixed_stacks(const struct catalog *catalog)
{
	for (stack_id id = 1; id <= interner_count(&catalog->stacks); id++)
		if (leaf_kind_of(catalog, catalog_stack(catalog, id)) != LEAF_INTERPRETED)
			return true;
	return false;
}

struct counted_line {
	struct line_cost cost;
	uint32_t counted_in; /* the entry that last added to the total */
};

static struct counted_line *line_at(struct table *lines, const struct catalog *catalog,
				    frame_id frame)
{
	int32_t number = MAX(catalog_frame(catalog, frame)->line, 0);
	struct counted_line *line = table_at(lines, &number, sizeof number);
	line->cost.line = number;
	return line;
}

static int by_line(const void *left, const void *right)
{
	return COMPARE(((const struct line_cost *)left)->line,
		       ((const struct line_cost *)right)->line);
}

void sort_by_line(line_cost_list *costs)
{
	array_sort(costs, by_line);
}

line_cost_list list_line_costs(const struct profile *profile, const struct scope *scope,
			       struct place_table *functions, place_id function)
{
	const struct catalog *catalog = &profile->catalog;
	AUTO(table_deinit) struct table lines = TABLE_OF(struct counted_line);
	for (uint32_t row = 1; row <= table_count(&profile->entries); row++) {
		const struct profile_entry *entry = profile_entry(profile, row);
		uint64_t amount = scope_amount(scope, profile, entry);
		struct stack stack = catalog_stack(catalog, entry->activity.stack);
		for (uint32_t i = 0; amount && i < stack.depth; i++) {
			if (place_table_add_frame(functions, stack.frames[i]) != function)
				continue;
			struct counted_line *line = line_at(&lines, catalog, stack.frames[i]);
			if (line->counted_in == row)
				continue;
			line->counted_in = row;
			line->cost.self += i == 0 ? amount : 0;
			line->cost.total += amount;
			line->cost.by_leaf[leaf_kind_of(catalog, stack)] += amount;
		}
	}
	array_for_each (total, &profile->frame_totals) {
		if (place_table_add_frame(functions, total->frame) != function)
			continue;
		struct line_cost *cost = &line_at(&lines, catalog, total->frame)->cost;
		cost->self += total->self;
		cost->total += MAX(total->cumulative, total->self);
	}
	line_cost_list costs = {0};
	for (uint32_t row = 1; row <= table_count(&lines); row++)
		array_push(&costs, ((struct counted_line *)table_value(&lines, row))->cost);
	sort_by_line(&costs);
	return costs;
}
