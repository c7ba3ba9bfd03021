#include "analysis/charge.h"

void add_charge(struct profile *profile, enum metric metric, const struct charge *charge)
{
	size_t key_size = offsetof(struct charge, allocator) + sizeof charge->allocator;
	struct profile_entry *entry = table_at(&profile->entries, charge, key_size);
	entry->activity = charge->activity;
	entry->allocator = charge->allocator;
	cost_add(&entry->costs[metric], charge->cost);
	cost_add(&profile->totals[metric], charge->cost);
	if (metric == METRIC_SAMPLES)
		profile->phase_usec[phase_of(&charge->activity)] += charge->cost.amount;
}

void add_charges(struct profile *profile, enum metric metric, const charge_list *charges)
{
	array_for_each (charge, charges)
		add_charge(profile, metric, charge);
}
