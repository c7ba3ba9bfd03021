#include "unwind/recover_link.h"

#include "unwind/address_space.h"
#include "unwind/calls.h"
#include "unwind/recover.h"

enum { MAX_SEARCH_BYTES = 2048 };

struct link_search {
	struct walker *walker;
	const struct walk_cursor *leaf;
	unsigned link; /* the register's number */
	unsigned found;
	struct walk_cursor caller;
};

/* Returns REGISTER_COUNT unless the rule takes the return address from an unknown register. */
static unsigned missing_link(const struct walk_cursor *frame)
{
	const struct rule *rule = frame->rule;
	for (const struct saved_register *saved = rule->saved;
	     saved < rule->saved + rule->saved_count; saved++)
		if (saved->number == REGISTER_PC && saved->is_sum &&
		    !registers_has(&frame->registers, saved->base))
			return saved->base;
	return REGISTER_COUNT;
}

/* A frame of variable size would match a return address at any distance, so it does not count. */
static enum step step_fixed_frame(struct walker *walker, const struct walk_cursor *frame,
				  struct walk_cursor *caller)
{
	enum step step = step_to_caller(walker, frame, caller);
	if (step == STEP_NEEDS_REGISTERS && recover_frame_pointer(walker, frame, false, caller))
		return STEP_DONE;
	return step;
}

static bool gets_lost(struct walker *walker, struct walk_cursor frame)
{
	struct walk_cursor caller;
	enum step step = STEP_DONE;
	for (int depth = 0; step == STEP_DONE && depth < MAX_WALK_DEPTH; depth++) {
		step = step_fixed_frame(walker, &frame, &caller);
		frame = step == STEP_DONE ? caller : frame;
	}
	return step == STEP_LOST;
}

/* Counts `link` if its call leads to the leaf, and its frame then returns to `outer`. */
static void consider_link(struct link_search *search, uint64_t link, uint64_t outer)
{
	struct walker *walker = search->walker;
	struct walk_cursor leaf = *search->leaf, caller, next;
	registers_set(&leaf.registers, search->link, link);
	if (step_to_caller(walker, &leaf, &caller) == STEP_DONE &&
	    step_fixed_frame(walker, &caller, &next) == STEP_DONE &&
	    next.registers.values[REGISTER_PC] == outer &&
	    examine_call(walker, &caller, leaf.region, cursor_pc(&leaf)) == PROVED &&
	    !gets_lost(walker, next)) {
		search->caller = caller;
		search->found++;
	}
}

/* Considers each call of the function that returns to `outer`, if that is a return address. */
static void consider_callee_of(struct link_search *search, uint64_t outer)
{
	const struct region *region = address_space_find(search->walker->space, outer);
	if (!region || !region->module)
		return;
	struct jump_destination next = arch_callee(region->image, outer - region->bias);
	uint64_t entry;
	for (int i = 0; i < MAX_POINTERS_FOLLOWED &&
			(region = find_destination(search->walker, region, next, &entry));
	     i++) {
		struct rule_cache *rules = &region->module->rules;
		for (const uint64_t *call = rule_cache_calls(rules, entry); *call; call++)
			consider_link(search, *call + region->bias, outer);
		next = rule_cache_follow_entry(rules, entry, 0);
	}
}

bool recover_link(struct walker *walker, const struct walk_cursor *leaf, struct walk_cursor *caller)
{
	struct link_search search = {.walker = walker, .leaf = leaf, .link = missing_link(leaf)};
	if (!ARCH_HAS_LINK_REGISTER || search.link == REGISTER_COUNT || !leaf->region)
		return false;
	uint64_t word, unmapped_pc = walker->unmapped_pc;
	for (uint64_t offset = 0; offset < MAX_SEARCH_BYTES && search.found == 0 &&
				  stack_read(&walker->stack, cursor_sp(leaf) + offset, &word);
	     offset += sizeof word)
		consider_callee_of(&search, arch_strip_pac(word));
	walker->unmapped_pc = unmapped_pc;
	*caller = search.caller;
	return search.found == 1;
}
