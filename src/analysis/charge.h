/* A cost on its way into a profile's entries and totals. */
#pragma once

#include "analysis/profile.h"

struct charge {
	struct activity activity;
	string_id allocator;
	struct cost cost;
};

typedef ARRAY(struct charge) charge_list;

void add_charge(struct profile *profile, enum metric metric, const struct charge *charge);
void add_charges(struct profile *profile, enum metric metric, const charge_list *charges);
