#include "unwind/recover.h"

#include "base/macros.h"
#include "unwind/calls.h"

enum {
	MAX_SEARCH_BYTES = 1 << 20,
	MAX_TRIAL_STEPS = 2 * MAX_WALK_DEPTH,
};

struct fp_search {
	struct walker *walker;
	const struct walk_cursor *frame;
	const struct frame_shape *shape;
	unsigned trial_steps;

	struct walk_cursor best; /* the caller, by the best candidate so far */
	enum evidence evidence;	 /* REFUTED while there is none */
	bool is_ambiguous;
	struct walk_cursor ancestor; /* a caller of `best`, near the address being searched */
	struct walk_cursor callee_of_ancestor;
};

static bool is_same_function(const struct fp_search *search, const struct walk_cursor *other)
{
	struct module *module = search->frame->region->module;
	if (other->region->module != module)
		return false;
	const struct frame_shape *shape = rule_cache_shape(&module->rules, cursor_pc(other));
	return shape && shape->setup == search->shape->setup;
}

static bool reaches_root(struct fp_search *search, struct walk_cursor frame)
{
	while (++search->trial_steps < MAX_TRIAL_STEPS) {
		struct walk_cursor caller;
		enum step step = step_to_caller(search->walker, &frame, &caller);
		if (step != STEP_DONE)
			return step == STEP_AT_ROOT;
		frame = caller;
	}
	return false;
}

/* Follows the best candidate's callers up to a stack pointer. True if one has exactly that. */
static bool has_ancestor_at(struct fp_search *search, uint64_t sp)
{
	struct walk_cursor next;
	while (cursor_sp(&search->ancestor) < sp &&
	       step_to_caller(search->walker, &search->ancestor, &next) == STEP_DONE) {
		search->callee_of_ancestor = search->ancestor;
		search->ancestor = next;
	}
	return cursor_sp(&search->ancestor) == sp;
}

static void choose(struct fp_search *search, const struct walk_cursor *caller,
		   enum evidence evidence)
{
	search->best = search->ancestor = *caller;
	search->evidence = evidence;
	search->is_ambiguous = false;
}

/*
 * A stale frame record can lead to the root too, through the true record or past it. So the lowest
 * candidate is kept only until one further up contradicts it.
 */
static void consider_candidate(struct fp_search *search, const struct walk_cursor *caller)
{
	enum evidence evidence =
		examine_call(search->walker, caller, search->frame->region, search->shape->setup);
	bool has_best = search->evidence != REFUTED;
	if (evidence == REFUTED || evidence < search->evidence)
		return;
	bool is_ancestor = has_best && has_ancestor_at(search, cursor_sp(caller));
	if (!is_ancestor && !reaches_root(search, *caller))
		return;

	if (has_best && evidence == POSSIBLE) {
		/* A thread's start routine calls through a pointer, so it always looks possible. */
		search->is_ambiguous |= caller->rule->kind != RULE_ROOT;
	} else if (is_ancestor && is_same_function(search, &search->callee_of_ancestor)) {
		search->is_ambiguous |= search->evidence != PROVED; /* recursion */
	} else if (is_ancestor || search->evidence != PROVED) {
		choose(search, caller, evidence);
	} else {
		search->is_ambiguous = true;
	}
}

static bool step_with(struct walker *walker, struct walk_cursor frame, uint64_t frame_pointer,
		      struct walk_cursor *caller)
{
	registers_set(&frame.registers, REGISTER_FP, frame_pointer);
	return step_to_caller(walker, &frame, caller) == STEP_DONE;
}

static bool search_stack(struct fp_search *search, uint64_t first, uint64_t last)
{
	uint64_t word;
	for (uint64_t candidate = first;
	     candidate <= last && stack_read(&search->walker->stack, candidate, &word);
	     candidate += sizeof word) {
		struct walk_cursor caller;
		if (step_with(search->walker, *search->frame, candidate, &caller))
			consider_candidate(search, &caller);
		if (search->evidence != REFUTED && has_ancestor_at(search, candidate) &&
		    search->ancestor.rule->kind == RULE_ROOT)
			break;
	}
	return search->evidence != REFUTED && !search->is_ambiguous &&
	       search->trial_steps < MAX_TRIAL_STEPS;
}

bool recover_frame_pointer(struct walker *walker, const struct walk_cursor *frame, bool may_search,
			   struct walk_cursor *caller)
{
	if (registers_has(&frame->registers, REGISTER_FP) ||
	    frame->rule->flags & RULE_MAY_SWITCH_STACKS || !frame->region || !frame->region->module)
		return false;
	const struct frame_shape *shape =
		rule_cache_shape(&frame->region->module->rules, cursor_pc(frame));
	if (!shape)
		return false;
	uint64_t first = cursor_sp(frame) + shape->least_distance;
	if (shape->slack == 0)
		return step_with(walker, *frame, first, caller);
	if (!may_search)
		return false;

	struct fp_search search = {.walker = walker, .frame = frame, .shape = shape};
	bool found = search_stack(&search, first, first + MIN(shape->slack, MAX_SEARCH_BYTES));
	*caller = search.best;
	return found;
}
