#include "unwind/recover.h"

#include "base/macros.h"

enum {
	MAX_SEARCH_BYTES = 1 << 20,
	MAX_CALLS_EXAMINED = 512,
	MAX_TRIAL_STEPS = 2 * MAX_WALK_DEPTH,
	MAX_POINTERS_FOLLOWED = 3,
};

struct search {
	struct walker *walker;
	const struct cursor *frame;
	const struct frame_shape *shape;
	uint64_t last_candidate;
	unsigned calls_examined;
	unsigned trial_steps;
};

enum evidence { REFUTED, POSSIBLE, PROVED };

/* Whether the call that returns to `caller` entered the function of the frame in question. */
static enum evidence examine_call(struct search *search, const struct cursor *caller)
{
	const struct region *region = caller->region, *wanted = search->frame->region;
	if (!region->module || caller->rule->flags & RULE_TRAMPOLINE ||
	    ++search->calls_examined > MAX_CALLS_EXAMINED)
		return POSSIBLE;
	struct destination next = arch_callee(region->image, cursor_pc(caller));
	for (int i = 0; i < MAX_POINTERS_FOLLOWED && next.kind != GOES_ANYWHERE; i++) {
		uint64_t entry = next.address + region->bias;
		if (next.kind == GOES_THROUGH_POINTER &&
		    !memory_read(search->walker->input->memory, entry, &entry, sizeof entry))
			return POSSIBLE;
		region = address_space_find(search->walker->space, entry);
		if (!region || !region->module)
			return POSSIBLE;
		next = arch_follow_entry(region->image, entry - region->bias,
					 region->image == wanted->image ? search->shape->setup : 0);
		if (next.kind == GOES_TO_ADDRESS)
			return PROVED;
		if (next.kind == GOES_NOWHERE_ELSE)
			return REFUTED;
	}
	return POSSIBLE;
}

static bool is_same_function(const struct search *search, const struct cursor *other)
{
	struct module *module = search->frame->region->module;
	if (other->region->module != module)
		return false;
	const struct frame_shape *shape = rule_cache_shape(&module->rules, cursor_pc(other));
	return shape && shape->setup == search->shape->setup;
}

enum trial { TRIAL_FAILED, TRIAL_AMBIGUOUS, TRIAL_PASSED };

/*
 * Walks on from a candidate. A stale record leads to the root as well as the true one does, but
 * by way of the true one: so each later return address is a rival, to be ruled out.
 */
static enum trial walk_on(struct search *search, struct cursor frame, enum evidence evidence)
{
	enum trial outcome = TRIAL_PASSED;
	while (++search->trial_steps < MAX_TRIAL_STEPS) {
		struct cursor caller;
		enum step step = step_to_caller(search->walker, &frame, &caller);
		if (step != STEP_DONE)
			return step == STEP_AT_ROOT ? outcome : TRIAL_FAILED;

		bool is_rival = caller.pc_is_return_address && caller.rule->kind != RULE_ROOT &&
				cursor_sp(&caller) - 2 * sizeof(uint64_t) <= search->last_candidate;
		enum evidence rival = is_rival ? examine_call(search, &caller) : REFUTED;
		if (rival == PROVED && !is_same_function(search, &frame))
			return TRIAL_FAILED;
		if (rival != REFUTED && evidence != PROVED)
			outcome = TRIAL_AMBIGUOUS;
		frame = caller;
	}
	return TRIAL_AMBIGUOUS;
}

static enum trial try_candidate(struct search *search, uint64_t frame_pointer,
				struct cursor *caller)
{
	struct cursor frame = *search->frame;
	registers_set(&frame.registers, REGISTER_FP, frame_pointer);
	if (step_to_caller(search->walker, &frame, caller) != STEP_DONE)
		return TRIAL_FAILED;
	if (search->shape->slack == 0)
		return TRIAL_PASSED;
	enum evidence evidence = examine_call(search, caller);
	return evidence == REFUTED ? TRIAL_FAILED : walk_on(search, *caller, evidence);
}

bool recover_caller(struct walker *walker, const struct cursor *frame, struct cursor *caller)
{
	if (registers_has(&frame->registers, REGISTER_FP) ||
	    frame->rule->flags & RULE_MAY_SWITCH_STACKS || !frame->region || !frame->region->module)
		return false;
	const struct frame_shape *shape =
		rule_cache_shape(&frame->region->module->rules, cursor_pc(frame));
	if (!shape)
		return false;

	uint64_t first = cursor_sp(frame) + shape->least_distance, word;
	struct search search = {
		.walker = walker,
		.frame = frame,
		.shape = shape,
		.last_candidate = first + MIN(shape->slack, MAX_SEARCH_BYTES),
	};
	for (uint64_t candidate = first;
	     candidate <= search.last_candidate && stack_read(&walker->stack, candidate, &word);
	     candidate += sizeof word) {
		enum trial trial = try_candidate(&search, candidate, caller);
		if (trial != TRIAL_FAILED)
			return trial == TRIAL_PASSED;
	}
	return false;
}
