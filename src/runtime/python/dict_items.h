/* Lists the items of a target's dict, in their order. */
#pragma once

#include "base/array.h"
#include "runtime/python/objects.h"

struct dict_item {
	uint64_t key, value;
};

typedef ARRAY(struct dict_item) dict_item_list;

/* Replaces `items` with those among the first `entry_limit` entries, of which some are deleted. */
void python_dict_items(struct python_memory target, uint64_t dict, size_t entry_limit,
		       dict_item_list *items);
