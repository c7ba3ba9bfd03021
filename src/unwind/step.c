#include "unwind/step.h"

#include "unwind/address_space.h"
#include "unwind/goroutine.h"
#include "unwind/jit_rules.h"
#include "unwind/libunwind_step.h"
#include "unwind/managed.h"

enum {
	MAX_STACK_SWITCHES = 16,
	MAX_SIGNAL_FRAME_BYTES = 64 << 10,
	MAX_GUESSED_FRAME_BYTES = 8 << 20,
	MAX_FRAME_BYTES = 256 << 20,
	MAX_SEARCHED_FRAME_BYTES = 4 << 10,
};

static const struct rule no_rule = {.kind = RULE_NONE};

/* Finds the region and the rule for the cursor's PC. `region` comes in as the likeliest one. */
static void look_up_rule(struct walker *walker, struct walk_cursor *cursor,
			 const struct region *region)
{
	uint64_t pc = cursor->registers.values[REGISTER_PC];
	uint64_t within = pc - cursor->pc_is_return_address;
	if (!region || within < region->mapping.start || within >= region->mapping.end)
		region = address_space_find(walker->space, within);
	if (!region && !walker->unmapped_pc)
		walker->unmapped_pc = pc;
	cursor->region = region;
	cursor->rule = region && region->module
			       ? rule_cache_get(&region->module->rules, pc - region->bias,
						cursor->pc_is_return_address)
			       : &no_rule;
}

void cursor_at_leaf(struct walker *walker, struct walk_cursor *leaf)
{
	*leaf = (struct walk_cursor){.registers = walker->input->registers};
	leaf->stack_start = cursor_sp(leaf);
	look_up_rule(walker, leaf, NULL);
}

enum step step_load(struct walker *walker, uint64_t address, uint64_t *word)
{
	if (stack_read(&walker->stack, address, word))
		return STEP_DONE;
	walker->missing_address = address;
	return walker->input->held ? STEP_LOST : STEP_NEEDS_STACK;
}

/*
 * When the SP is only an estimate, the CFA follows from the frame pointer and the offset at which
 * the rule saves it.
 */
static enum step cfa_from_frame_record(const struct walk_cursor *frame, const struct rule *rule,
				       uint64_t *cfa)
{
	for (size_t i = 0; i < rule->saved_count; i++) {
		if (rule->saved[i].number == REGISTER_FP && rule->saved[i].base == BASE_CFA) {
			*cfa = frame->registers.values[REGISTER_FP] - rule->saved[i].offset;
			return STEP_DONE;
		}
	}
	return STEP_LOST;
}

static enum step find_cfa(struct walker *walker, const struct walk_cursor *frame,
			  const struct rule *rule, uint64_t *cfa)
{
	const struct registers *registers = &frame->registers;
	if (frame->sp_is_estimate && rule->cfa_base == REGISTER_SP)
		return cfa_from_frame_record(frame, rule, cfa);
	if (!registers_has(registers, rule->cfa_base))
		return STEP_NEEDS_REGISTERS;
	*cfa = registers->values[rule->cfa_base] + rule->cfa_offset;
	if (rule->flags & RULE_CFA_INDEXED) {
		if (!registers_has(registers, rule->cfa_index))
			return STEP_NEEDS_REGISTERS;
		*cfa += registers->values[rule->cfa_index] * sizeof(uint64_t);
	}
	if (!(rule->flags & RULE_CFA_LOADED))
		return STEP_DONE;
	enum step step = step_load(walker, *cfa, cfa);
	*cfa += rule->cfa_addend;
	return step;
}

static enum step restore(struct walker *walker, const struct registers *registers, uint64_t cfa,
			 const struct saved_register *saved, struct registers *restored)
{
	bool from_cfa = saved->base == BASE_CFA;
	if (!from_cfa && !registers_has(registers, saved->base))
		return saved->number == REGISTER_PC ? STEP_NEEDS_REGISTERS : STEP_DONE;
	uint64_t address = (from_cfa ? cfa : registers->values[saved->base]) + saved->offset;
	uint64_t value = address;
	enum step step = saved->is_sum ? STEP_DONE : step_load(walker, address, &value);
	if (step == STEP_DONE) {
		registers_set(restored, saved->number, value);
	} else if (address < registers->values[REGISTER_SP] && saved->number != REGISTER_PC) {
		/* Unwind tables often omit epilogues: a slot below the SP has been popped. */
		restored->known |= registers->known & REGISTER_BIT(saved->number);
		return STEP_DONE;
	}
	return step;
}

enum step step_by_rule(struct walker *walker, const struct walk_cursor *frame,
		       const struct rule *rule, struct registers *restored)
{
	uint64_t cfa;
	enum step step = find_cfa(walker, frame, rule, &cfa);
	if (step != STEP_DONE)
		return step;
	/* In a guess, the frame pointer register may hold any value, so check the CFA. */
	if ((rule->flags & (RULE_GUESSED | RULE_MAY_SWITCH_STACKS)) == RULE_GUESSED &&
	    (cfa - cursor_sp(frame) > MAX_GUESSED_FRAME_BYTES || cfa % sizeof(uint64_t) != 0))
		return STEP_LOST;

	*restored = frame->registers;
	restored->known &= rule->unchanged;
	registers_set(restored, REGISTER_SP, cfa);
	for (size_t i = 0; i < rule->saved_count && step == STEP_DONE; i++)
		step = restore(walker, &frame->registers, cfa, &rule->saved[i], restored);
	return step;
}

/* A caller must lie further up the same stack, or on a stack other than the current one. */
static bool check_progress(const struct walk_cursor *frame, const struct rule *rule,
			   struct walk_cursor *caller)
{
	uint64_t from = cursor_sp(frame), to = cursor_sp(caller);
	bool may_switch = rule->flags & RULE_MAY_SWITCH_STACKS;
	caller->stack_start = frame->stack_start;
	caller->stack_switches = frame->stack_switches;
	caller->is_above_scheduler = frame->is_above_scheduler || rule->flags & RULE_GO_SCHEDULER;
	if (to == from) /* the return address was in a register */
		return !frame->pc_is_return_address && caller->pc_is_return_address &&
		       caller->registers.values[REGISTER_PC] !=
			       frame->registers.values[REGISTER_PC];
	if (to - from <= (may_switch ? MAX_SIGNAL_FRAME_BYTES : MAX_FRAME_BYTES))
		return true;
	if (to >= frame->stack_start && to < from)
		return false;
	caller->stack_start = to;
	return ++caller->stack_switches <= MAX_STACK_SWITCHES;
}

static bool has_no_frame_pointer(const struct registers *registers)
{
	return !registers_has(registers, REGISTER_FP) || registers->values[REGISTER_FP] == 0;
}

/*
 * Many coroutine libraries start a stack with zeros. And musl's _start clears the link register,
 * and reaches main's caller by jumps alone. A guess can meet a zero anywhere on the stack.
 */
static bool is_cleared_root(const struct walk_cursor *frame, const struct walk_cursor *caller)
{
	bool is_sure = ARCH_HAS_LINK_REGISTER ? !caller->sp_is_estimate
					      : !frame->found_by_guess && !caller->found_by_guess;
	return caller->registers.values[REGISTER_PC] == 0 && is_sure &&
	       caller->pc_is_return_address && has_no_frame_pointer(&caller->registers);
}

static enum step follow(struct walker *walker, const struct walk_cursor *frame,
			const struct rule *rule, struct walk_cursor *caller)
{
	enum step step = rule->kind == RULE_COMPLEX
				 ? libunwind_step(address_space_libunwind(walker->space), walker,
						  frame, &caller->registers)
				 : step_by_rule(walker, frame, rule, &caller->registers);
	if (step != STEP_DONE)
		return step;
	uint64_t *pc = &caller->registers.values[REGISTER_PC];
	*pc = arch_strip_pac(*pc & ~walker->source->pac_mask);
	caller->pc_is_return_address = !(rule->flags & RULE_CALLER_INTERRUPTED);
	caller->found_by_runtime = caller->follows_gap = false;
	caller->found_by_libunwind = rule->kind == RULE_COMPLEX;
	caller->found_by_guess = rule->flags & RULE_GUESSED;
	caller->sp_is_estimate =
		!ARCH_FRAME_RECORD_ENDS_FRAME && rule->flags & RULE_FRAME_RECORD_ONLY;
	if (is_cleared_root(frame, caller))
		return STEP_AT_ROOT;
	if (!check_progress(frame, rule, caller))
		return STEP_LOST;
	look_up_rule(walker, caller, frame->region);
	/* A handler may have been run for a jump to where no code is. */
	if (!caller->region && !caller->pc_is_return_address && walker->source->is_final)
		return STEP_DONE;
	bool is_invalid = !caller->region || caller->rule->flags & RULE_NOT_A_RETURN_ADDRESS;
	return is_invalid ? STEP_LOST : STEP_DONE;
}

static enum step follow_frame_pointer(struct walker *walker, const struct walk_cursor *frame,
				      struct walk_cursor *caller)
{
	struct rule rule = rule_of_frame_pointer(RULE_GUESSED);
	return follow(walker, frame, &rule, caller);
}

/* Whether a return address lies below the frame record, which may then be that of a caller. */
static bool may_skip_a_call(struct walker *walker, const struct walk_cursor *frame)
{
	uint64_t record = frame->registers.values[REGISTER_FP], word;
	if (record - cursor_sp(frame) > MAX_SEARCHED_FRAME_BYTES)
		return true;
	for (uint64_t at = cursor_sp(frame); at < record && stack_read(&walker->stack, at, &word);
	     at += sizeof word) {
		const struct region *region = address_space_find(walker->space, word);
		if (region && (!region->module || image_is_header_only(region->image) ||
			       arch_follows_call(region->image, word - region->bias)))
			return true;
	}
	return false;
}

/* Most compilers keep a frame pointer. The others' code is read, which costs far more. */
static enum step follow_generated(struct walker *walker, const struct walk_cursor *frame,
				  struct walk_cursor *caller)
{
	const struct memory *memory = walker->input->memory;
	struct rule at_edge;
	if (!frame->pc_is_return_address &&
	    arch_infer_jit_rule(memory, cursor_pc(frame), &at_edge) &&
	    follow(walker, frame, &at_edge, caller) == STEP_DONE)
		return STEP_DONE;
	enum step step = follow_frame_pointer(walker, frame, caller);
	if (step == STEP_DONE && !may_skip_a_call(walker, frame))
		return step;

	const struct rule *rule = jit_rules_get(address_space_jit_rules(walker->space), memory,
						&frame->region->mapping, cursor_pc(frame),
						frame->pc_is_return_address);
	struct walk_cursor inferred;
	if (!rule || follow(walker, frame, rule, &inferred) != STEP_DONE ||
	    (step == STEP_DONE && cursor_sp(&inferred) >= cursor_sp(caller)))
		return step;
	*caller = inferred;
	return STEP_DONE;
}

/* As after a call through a bad pointer, which has left its return address and run nothing. */
static enum step follow_entry(struct walker *walker, const struct walk_cursor *frame,
			      struct walk_cursor *caller)
{
	struct rule rule = arch_entry_rule();
	return follow(walker, frame, &rule, caller) == STEP_DONE ? STEP_DONE : STEP_LOST;
}

/* Nothing tells whether missing code keeps a frame pointer, so no call may be left unexplained. */
static enum step follow_missing(struct walker *walker, const struct walk_cursor *frame,
				struct walk_cursor *caller)
{
	if (follow_frame_pointer(walker, frame, caller) != STEP_DONE ||
	    may_skip_a_call(walker, frame))
		return STEP_LOST;
	struct walk_cursor linked;
	bool may_be_frameless = ARCH_HAS_LINK_REGISTER && !frame->pc_is_return_address;
	if (may_be_frameless &&
	    (follow_entry(walker, frame, &linked) != STEP_DONE ||
	     linked.registers.values[REGISTER_PC] != caller->registers.values[REGISTER_PC]))
		return STEP_LOST;
	return STEP_DONE;
}

/* The goroutine's registers are in memory that no copy has, and that changes once it goes on. */
static enum step follow_goroutine(struct walker *walker, const struct walk_cursor *frame,
				  struct walk_cursor *caller)
{
	const struct walk_input *input = walker->input;
	if (frame->is_above_scheduler)
		return STEP_AT_ROOT;
	if (!registers_has(&input->registers, REGISTER_GO_G))
		return STEP_NEEDS_REGISTERS;
	uint64_t g = input->registers.values[REGISTER_GO_G];
	if (!input->held) {
		walker->missing_address = g;
		return STEP_NEEDS_STACK;
	}
	*caller = (struct walk_cursor){.stack_switches = frame->stack_switches + 1};
	if (frame->stack_switches >= MAX_STACK_SWITCHES ||
	    !goroutine_registers(input->memory, g, cursor_sp(frame), &caller->registers))
		return STEP_AT_ROOT;
	/* Its stack must be of the same moment as its registers. */
	stack_reader_drop_copies(&walker->stack);
	caller->stack_start = cursor_sp(caller);
	look_up_rule(walker, caller, frame->region);
	return caller->region ? STEP_DONE : STEP_LOST;
}

/* A sample holds one stack. If that is Go's system stack, the goroutine's is of a later moment. */
static bool leaves_sampled_stack(const struct walk_input *input, const struct walk_cursor *frame)
{
	unsigned go_switch = RULE_GUESSED | RULE_MAY_SWITCH_STACKS;
	uint64_t record = frame->registers.values[REGISTER_FP];
	return input->sampled_end && (frame->rule->flags & go_switch) == go_switch &&
	       frame->stack_switches == 0 &&
	       (record < cursor_sp(frame) || record >= input->sampled_end);
}

/* Only while the thread is held can its goroutine be shown to be still at the switch. */
static enum step check_switch(struct walker *walker, const struct walk_cursor *frame)
{
	const struct walk_input *input = walker->input;
	uint64_t record = frame->registers.values[REGISTER_FP];
	if (!input->held) {
		walker->missing_address = record;
		return STEP_NEEDS_STACK;
	}
	/* C code saves the register of g and uses it for other things. Go code leaves it alone. */
	uint64_t g = registers_has(&frame->registers, REGISTER_GO_G)
			     ? frame->registers.values[REGISTER_GO_G]
			     : input->registers.values[REGISTER_GO_G];
	return goroutine_has_gone_on(input->memory, g, cursor_sp(frame), record) ? STEP_LOST
										 : STEP_DONE;
}

static struct walk_cursor empty_caller_of(const struct walk_cursor *frame)
{
	return (struct walk_cursor){.pc_is_return_address = true,
				    .stack_switches = frame->stack_switches,
				    .stack_start = frame->stack_start};
}

/* A runtime's memory is untrusted, so the caller that it has given is checked too. */
static bool accept_caller(struct walker *walker, const struct walk_cursor *frame,
			  struct walk_cursor *caller)
{
	uint64_t *pc = &caller->registers.values[REGISTER_PC];
	*pc = arch_strip_pac(*pc & ~walker->source->pac_mask);
	uint64_t rise = cursor_sp(caller) - cursor_sp(frame);
	if (rise > MAX_FRAME_BYTES || (rise == 0 && *pc == frame->registers.values[REGISTER_PC]))
		return false;
	look_up_rule(walker, caller, frame->region);
	return caller->region;
}

static enum step follow_managed(struct walker *walker, const struct walk_cursor *frame,
				struct walk_cursor *caller)
{
	const struct managed_code *code = walker->input->managed;
	*caller = empty_caller_of(frame);
	enum step step = code->step(code, walker, frame, &caller->registers);
	caller->found_by_runtime = step != STEP_DECLINED;
	return step == STEP_DONE && !accept_caller(walker, frame, caller) ? STEP_LOST : step;
}

bool step_over_gap(struct walker *walker, const struct walk_cursor *frame,
		   struct walk_cursor *caller)
{
	const struct managed_code *code = walker->input->managed;
	*caller = empty_caller_of(frame);
	caller->follows_gap = true;
	return code && code->resume(code, walker, cursor_sp(frame), &caller->registers) &&
	       cursor_sp(caller) > cursor_sp(frame) && accept_caller(walker, frame, caller);
}

static enum step follow_native(struct walker *walker, const struct walk_cursor *frame,
			       struct walk_cursor *caller)
{
	const struct rule *rule = frame->rule;
	if (rule->kind == RULE_ROOT)
		return STEP_AT_ROOT;
	if (rule->kind == RULE_GOROUTINE)
		return follow_goroutine(walker, frame, caller);
	if (leaves_sampled_stack(walker->input, frame)) {
		enum step step = check_switch(walker, frame);
		if (step != STEP_DONE)
			return step;
	}
	/* With a link register, clone's table gives a new thread the callers of its creator. */
	bool is_from_table = rule->kind == RULE_SIMPLE && !(rule->flags & RULE_GUESSED);
	if ((!is_from_table || ARCH_HAS_LINK_REGISTER) && !frame->pc_is_return_address &&
	    frame->region &&
	    arch_is_new_thread(frame->region->image, cursor_pc(frame), &frame->registers))
		return STEP_AT_ROOT;
	/* If a rule from a table fails, there is no fallback: a guess would hide the failure. */
	if (is_from_table)
		return follow(walker, frame, rule, caller);
	if (frame->region && !frame->region->module)
		return follow_generated(walker, frame, caller);
	if (frame->region && image_is_header_only(frame->region->image))
		return follow_missing(walker, frame, caller);
	if (!frame->region && walker->source->is_final)
		return follow_entry(walker, frame, caller);

	enum step step = rule->kind == RULE_NONE ? STEP_LOST : follow(walker, frame, rule, caller);
	return step == STEP_LOST ? follow_frame_pointer(walker, frame, caller) : step;
}

enum step step_to_caller(struct walker *walker, const struct walk_cursor *frame,
			 struct walk_cursor *caller)
{
	enum step step =
		walker->input->managed ? follow_managed(walker, frame, caller) : STEP_DECLINED;
	return step == STEP_DECLINED ? follow_native(walker, frame, caller) : step;
}
