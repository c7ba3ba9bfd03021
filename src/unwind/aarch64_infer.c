#include "unwind/aarch64_infer.h"

#include "base/cleanup.h"
#include "unwind/aarch64_flow.h"

#define AUTO_FLOW AUTO(aarch64_flow_deinit)

enum {
	MAX_INSTRUCTIONS = 8192,
	MAX_PROLOGUE_DISTANCE = 32 << 10,
	MAX_PROLOGUE_BYTES = 24 * AARCH64_INSTRUCTION,
	MAX_PROLOGUES_TRIED = 4,
	MAX_DEPTH = 1 << 28,
	IP0 = 16, /* with IP1, what stubs and indirect tail calls jump through */
	IP1 = 17,
};

static bool is_usable(struct aarch64_value value)
{
	return value.base != AARCH64_UNKNOWN && value.offset > -MAX_DEPTH &&
	       value.offset < MAX_DEPTH;
}

/* Values are in terms of the frame's own registers. An unknown slot means an unchanged register. */
static struct rule make_rule(struct aarch64_value cfa, struct aarch64_value link_slot,
			     struct aarch64_value fp_slot, uint8_t flags)
{
	struct rule rule = {.kind = RULE_SIMPLE,
			    .flags = flags,
			    .cfa_base = cfa.base == AARCH64_FIRST_SP ? REGISTER_SP : REGISTER_FP,
			    .cfa_offset = (int32_t)cfa.offset,
			    .unchanged = REGISTER_BIT(REGISTER_FP)};
	if (link_slot.base == cfa.base)
		rule_save_at(&rule, REGISTER_PC, BASE_CFA,
			     (int32_t)(link_slot.offset - cfa.offset));
	else
		rule_save(&rule, (struct saved_register){.number = REGISTER_PC,
							 .base = REGISTER_LR,
							 .is_sum = true});
	if (fp_slot.base == cfa.base)
		rule_save_at(&rule, REGISTER_FP, BASE_CFA, (int32_t)(fp_slot.offset - cfa.offset));
	return rule;
}

struct rule aarch64_frameless_rule(uint8_t flags)
{
	struct aarch64_value sp = {AARCH64_FIRST_SP, 0}, none = {0};
	struct rule rule = make_rule(sp, none, none, flags);
	rule.unchanged = ARCH_KEPT_REGISTERS;
	return rule;
}

static bool is_computed_jump(const struct aarch64_instruction *instruction)
{
	return instruction->effect == AARCH64_JUMP && instruction->target != AARCH64_DIRECT;
}

static bool is_tail_call(const struct aarch64_instruction *instruction)
{
	return is_computed_jump(instruction) &&
	       (instruction->registers[0] == IP0 || instruction->registers[0] == IP1);
}

static bool allocates(const struct aarch64_instruction *instruction)
{
	return instruction->effect == AARCH64_ADD_TO_SP ? instruction->offset < 0
							: instruction->writeback < 0;
}

static bool is_restored(const struct aarch64_history *history, struct aarch64_value cfa)
{
	return !history->is_changed ||
	       (history->loaded_from.base == cfa.base && is_usable(history->loaded_from));
}

/* For a path that is about to leave its function. */
static bool rule_from_exit(const struct aarch64_path *path, struct rule *rule)
{
	const struct aarch64_history *link = &path->link_history, *fp = &path->fp_history;
	if (!is_usable(path->sp) || path->sp.offset < 0 || !is_restored(link, path->sp) ||
	    !is_restored(fp, path->sp))
		return false;
	struct aarch64_value none = {0};
	*rule = make_rule(path->sp, link->is_changed ? link->loaded_from : none,
			  fp->is_changed ? fp->loaded_from : none, RULE_GUESSED);
	return true;
}

/* Sets `is_leaf` if no path makes a call, or goes where it cannot be followed. */
static bool infer_from_exit(const struct image *image, uint64_t pc, bool is_return_address,
			    struct rule *rule, bool *is_leaf)
{
	AUTO_FLOW struct aarch64_flow flow;
	aarch64_flow_init(&flow, image, pc, MAX_INSTRUCTIONS);
	flow.pending.items[0].has_called = is_return_address;
	flow.pending.items[0].link_history.is_changed = is_return_address;
	bool found = false;
	*is_leaf = true;
	while (aarch64_flow_next(&flow)) {
		const struct aarch64_instruction *instruction = &flow.instruction;
		*is_leaf &= !flow.path.has_called && !is_computed_jump(instruction);
		/* A second prologue follows a tail call, or a call that does not return. */
		bool has_reloaded = flow.path.link_history.loaded_from.base != AARCH64_UNKNOWN;
		bool has_left = instruction->effect == AARCH64_RETURN ||
				(has_reloaded && allocates(instruction));
		if (has_left && rule_from_exit(&flow.path, rule))
			return true;
		if (flow.path.has_called && allocates(instruction))
			aarch64_flow_drop_path(&flow);
		/* It may also be a switch, so a return is surer. */
		else if (!found && is_tail_call(instruction))
			found = rule_from_exit(&flow.path, rule);
	}
	return found;
}

static bool saves_link(const struct aarch64_instruction *instruction)
{
	return instruction->effect == AARCH64_STORE && (instruction->registers[0] == REGISTER_LR ||
							instruction->registers[1] == REGISTER_LR);
}

/* Returns the first allocation in the straight run of code that ends at `save`, or 0. */
static uint64_t find_prologue(const struct image *image, uint64_t save)
{
	uint64_t start = 0;
	for (uint64_t at = save; save - at < MAX_PROLOGUE_BYTES; at -= AARCH64_INSTRUCTION) {
		struct aarch64_instruction instruction = aarch64_decode(image, at);
		enum aarch64_effect effect = instruction.effect;
		if (effect == AARCH64_CALL || effect == AARCH64_JUMP || effect == AARCH64_RETURN ||
		    effect == AARCH64_TRAP)
			break;
		if (allocates(&instruction))
			start = at;
	}
	return start;
}

/* Where a register's first value is, in the same terms as the CFA. Unknown once it is popped. */
static struct aarch64_value slot_of(const struct aarch64_path *path,
				    const struct aarch64_history *history, struct aarch64_value cfa)
{
	struct aarch64_value slot = history->saved_at;
	bool is_popped = path->sp.base == slot.base && slot.offset < path->sp.offset;
	if (slot.base != AARCH64_FIRST_SP || !is_usable(slot) || is_popped)
		return (struct aarch64_value){0};
	return (struct aarch64_value){cfa.base, cfa.offset + slot.offset};
}

/* For a path from the prologue to the frame's PC. */
static bool rule_from_entry(const struct aarch64_path *path, struct rule *rule)
{
	bool has_sp = path->sp.base == AARCH64_FIRST_SP;
	struct aarch64_value anchor = has_sp ? path->sp : path->fp;
	if (anchor.base != AARCH64_FIRST_SP || !is_usable(anchor))
		return false;
	struct aarch64_value cfa = {has_sp ? AARCH64_FIRST_SP : AARCH64_FIRST_FP, -anchor.offset};
	struct aarch64_value link = slot_of(path, &path->link_history, cfa);
	*rule = make_rule(cfa, link, slot_of(path, &path->fp_history, cfa), RULE_GUESSED);
	return link.base != AARCH64_UNKNOWN || !path->link_history.is_changed;
}

static bool follow_prologue(const struct image *image, uint64_t start, uint64_t pc,
			    struct rule *rule)
{
	AUTO_FLOW struct aarch64_flow flow;
	aarch64_flow_init(&flow, image, start, MAX_INSTRUCTIONS);
	while (aarch64_flow_next(&flow)) {
		if (flow.path.address == pc)
			return rule_from_entry(&flow.path, rule);
		if (flow.path.has_called && flow.instruction.writeback < 0)
			aarch64_flow_drop_path(&flow); /* it has run into the next function */
	}
	return false;
}

static bool infer_from_prologue(const struct image *image, uint64_t pc, struct rule *rule)
{
	unsigned tried = 0;
	for (uint64_t at = pc - AARCH64_INSTRUCTION;
	     pc - at < MAX_PROLOGUE_DISTANCE && tried < MAX_PROLOGUES_TRIED;
	     at -= AARCH64_INSTRUCTION) {
		struct aarch64_instruction instruction = aarch64_decode(image, at);
		uint64_t start = saves_link(&instruction) ? find_prologue(image, at) : 0;
		if (start && follow_prologue(image, start, pc, rule))
			return true;
		tried += start != 0;
	}
	return false;
}

/* True if the code saves the link register before it calls anything. */
static bool is_before_prologue(const struct image *image, uint64_t pc)
{
	AUTO_FLOW struct aarch64_flow flow;
	aarch64_flow_init(&flow, image, pc, MAX_PROLOGUE_BYTES / AARCH64_INSTRUCTION);
	while (aarch64_flow_next(&flow) && !flow.path.has_called)
		if (saves_link(&flow.instruction))
			return find_prologue(image, flow.path.address) >= pc;
	return false;
}

bool aarch64_infer_rule(const struct image *image, uint64_t pc, bool is_return_address,
			struct rule *rule)
{
	bool is_leaf;
	if (infer_from_exit(image, pc, is_return_address, rule, &is_leaf))
		return true;
	bool is_at_entry = !is_return_address && is_before_prologue(image, pc);
	/* A return address may lie past its function's end. The call has the same frame. */
	if (!is_at_entry &&
	    infer_from_prologue(image, pc - (is_return_address ? AARCH64_INSTRUCTION : 0), rule))
		return true;
	*rule = aarch64_frameless_rule(RULE_GUESSED);
	return is_at_entry || is_leaf;
}

/* It scans the whole function, because an alloca on any path may have run before `pc`. */
static bool measure_frame(const struct image *image, uint64_t setup, uint64_t pc,
			  struct frame_shape *shape)
{
	AUTO_FLOW struct aarch64_flow flow;
	aarch64_flow_init(&flow, image, setup, MAX_INSTRUCTIONS);
	aarch64_flow_next(&flow);
	bool is_reached = false, has_switch = false, is_fixed = true;
	int64_t distance = 0;
	while (aarch64_flow_next(&flow)) {
		const struct aarch64_path *path = &flow.path;
		enum aarch64_effect effect = flow.instruction.effect;
		if (path->fp.base != AARCH64_FIRST_SP) { /* the frame has been removed */
			aarch64_flow_drop_path(&flow);
			continue;
		}
		if (path->address == pc) {
			is_reached = true;
			distance = path->fp.offset - path->sp.offset;
		}
		has_switch |= is_computed_jump(&flow.instruction);
		is_fixed &= effect != AARCH64_COMPUTE_SP;
		if (effect == AARCH64_FP_FROM_SP)
			aarch64_flow_drop_path(&flow);
	}
	is_fixed &=
		is_reached && flow.instructions_left > 0 && distance >= 0 && distance < MAX_DEPTH;
	*shape = is_fixed ? (struct frame_shape){setup, (uint32_t)distance, 0}
			  : (struct frame_shape){setup, 0, UINT32_MAX};
	return is_reached || has_switch;
}

bool arch_frame_shape(const struct image *image, uint64_t pc, struct frame_shape *shape)
{
	unsigned tried = 0;
	for (uint64_t at = pc - AARCH64_INSTRUCTION;
	     pc - at < MAX_PROLOGUE_DISTANCE && tried < MAX_PROLOGUES_TRIED;
	     at -= AARCH64_INSTRUCTION) {
		if (aarch64_decode(image, at).effect != AARCH64_FP_FROM_SP)
			continue;
		if (measure_frame(image, at, pc, shape))
			return true;
		tried++;
	}
	return false;
}

struct jump_destination arch_follow_entry(const struct image *image, uint64_t entry, uint64_t setup)
{
	AUTO_FLOW struct aarch64_flow flow;
	aarch64_flow_init(&flow, image, entry, MAX_INSTRUCTIONS);
	struct jump_destination found = {GOES_NOWHERE_ELSE, 0};
	while (aarch64_flow_next(&flow)) {
		const struct aarch64_path *path = &flow.path;
		const struct aarch64_instruction *instruction = &flow.instruction;
		if (path->link_history.is_changed)
			continue;
		if (path->address == setup)
			return (struct jump_destination){GOES_TO_ADDRESS, setup};
		if (!is_computed_jump(instruction) ||
		    !aarch64_value_is(path->sp, AARCH64_FIRST_SP, 0))
			continue;
		bool is_only_exit = found.kind == GOES_NOWHERE_ELSE &&
				    instruction->target == AARCH64_THROUGH_POINTER;
		found = (struct jump_destination){is_only_exit ? GOES_THROUGH_POINTER
							       : GOES_ANYWHERE,
						  instruction->destination};
	}
	return flow.instructions_left > 0 ? found : (struct jump_destination){GOES_ANYWHERE, 0};
}

void arch_list_calls(const struct image *image, uint64_t entry, return_list *returns)
{
	AUTO_FLOW struct aarch64_flow flow;
	aarch64_flow_init(&flow, image, entry, MAX_INSTRUCTIONS);
	while (aarch64_flow_next(&flow)) {
		/* After a call that does not return comes the next function's prologue. */
		if (flow.path.link_history.is_changed && flow.instruction.writeback < 0)
			aarch64_flow_drop_path(&flow);
		else if (flow.instruction.effect == AARCH64_CALL)
			array_push(returns, flow.path.address + AARCH64_INSTRUCTION);
	}
}
