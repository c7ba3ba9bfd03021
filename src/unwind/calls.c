#include "unwind/calls.h"

#include "unwind/address_space.h"

const struct region *find_destination(struct walker *walker, const struct region *from,
				      struct jump_destination destination, uint64_t *entry)
{
	uint64_t address = destination.address + from->bias;
	if (destination.kind == GOES_ANYWHERE || destination.kind == GOES_NOWHERE_ELSE ||
	    (destination.kind == GOES_THROUGH_POINTER &&
	     !memory_read(walker->input->memory, address, &address, sizeof address)))
		return NULL;
	const struct region *region = address_space_find(walker->space, address);
	if (!region || !region->module)
		return NULL;
	*entry = address - region->bias;
	return region;
}

enum evidence examine_call(struct walker *walker, const struct walk_cursor *caller,
			   const struct region *wanted, uint64_t address)
{
	const struct region *region = caller->region;
	if (!region->module || caller->rule->flags & RULE_TRAMPOLINE)
		return POSSIBLE;
	struct jump_destination next = arch_callee(region->image, cursor_pc(caller));
	uint64_t entry;
	for (int i = 0;
	     i < MAX_POINTERS_FOLLOWED && (region = find_destination(walker, region, next, &entry));
	     i++) {
		next = rule_cache_follow_entry(&region->module->rules, entry,
					       region->image == wanted->image ? address : 0);
		if (next.kind == GOES_TO_ADDRESS)
			return PROVED;
		if (next.kind == GOES_NOWHERE_ELSE)
			return REFUTED;
	}
	return POSSIBLE;
}
