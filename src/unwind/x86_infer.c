#include "unwind/x86_infer.h"

#include "base/cleanup.h"
#include "base/macros.h"
#include "unwind/x86_flow.h"

#include <string.h>

#define AUTO_FLOW AUTO(x86_flow_deinit)

enum {
	WORD = 8,
	MAX_DEPTH = 1 << 24,
	MAX_INSTRUCTIONS = 16384,
	MAX_INSTRUCTIONS_FROM_ENTRY = 1024,
	MAX_INSTRUCTIONS_TO_EXITS = 4096, /* enough for malloc, whose stale frames are common */
	MAX_ENTRIES_TRIED = 32,
	MAX_ENTRY_DISTANCE = 4096,
	MAX_SETUPS_TRIED = 4,
	MAX_SETUP_DISTANCE = 128 << 10,
	MAX_PUSHED_ARGUMENT_BYTES = 64,
};

struct rule x86_rule_at_depth(int32_t depth, uint8_t flags)
{
	struct rule rule = {
		.kind = RULE_SIMPLE,
		.flags = flags,
		.cfa_base = REGISTER_SP,
		.cfa_offset = depth + WORD,
		.unchanged = REGISTER_BIT(REGISTER_FP),
	};
	rule_save_at(&rule, REGISTER_PC, BASE_CFA, -WORD);
	return rule;
}

static bool has_exact_sp(const struct x86_path *path)
{
	return path->sp.base == X86_FIRST_SP && path->slack == 0 &&
	       llabs(path->sp.offset) < MAX_DEPTH;
}

/*
 * The ABI aligns the SP to 16 bytes at each call, which is 8 bytes off the return address. A path
 * that breaks this has most likely run past a call that never returns, into the next function.
 */
static bool calls_are_aligned(unsigned call_alignments, int64_t return_address_offset)
{
	return !(call_alignments & x86_alignment_bit(return_address_offset));
}

static bool is_jump(const struct x86_flow *flow, enum x86_target target)
{
	return flow->instruction.effect == X86_JUMP && flow->instruction.target == target;
}

static struct rule rule_at_exit(const struct x86_path *path)
{
	struct rule rule = x86_rule_at_depth((int32_t)path->sp.offset, RULE_GUESSED);
	if (path->fp_loaded_from.base == X86_FIRST_SP)
		rule_save_at(&rule, REGISTER_FP, REGISTER_SP, (int32_t)path->fp_loaded_from.offset);
	return rule;
}

struct exit_search {
	struct rule fallback; /* of kind RULE_NONE if there is none */
	unsigned first_call;  /* the alignment bit of the first call, or 0 if there is none */
	bool has_computed_jump;
};

/* Runs ahead to where the function returns, or leaves by a tail call. */
static bool infer_from_exit(const struct image *image, uint64_t pc, bool is_return_address,
			    struct rule *rule, struct exit_search *seen)
{
	AUTO_FLOW struct x86_flow flow;
	x86_flow_init(&flow, image, pc, MAX_INSTRUCTIONS);
	if (is_return_address)
		x86_flow_start_after_call(&flow);
	while (x86_flow_next(&flow)) {
		const struct x86_path *path = &flow.path;
		if (x86_value_is(path->fp_loaded_from, X86_FIRST_FP, 0)) {
			*rule = rule_of_frame_pointer(RULE_GUESSED);
			return true;
		}
		bool is_computed = is_jump(&flow, X86_COMPUTED);
		seen->first_call = seen->first_call ?: path->call_alignments;
		seen->has_computed_jump |= is_computed;
		/* A computed jump is a switch, unless the frame has just been taken down. */
		bool leaves = flow.instruction.effect == X86_RETURN ||
			      is_jump(&flow, X86_THROUGH_POINTER) ||
			      (is_computed && path->sp.offset > 0);
		if (!leaves || !has_exact_sp(path) || path->sp.offset < 0)
			continue;
		if (!is_computed && calls_are_aligned(path->call_alignments, path->sp.offset)) {
			*rule = rule_at_exit(path);
			return true;
		}
		if (seen->fallback.kind == RULE_NONE)
			seen->fallback = rule_at_exit(path);
	}
	return false;
}

static bool could_start_prologue(const struct image *image, uint64_t address)
{
	size_t size;
	const uint8_t *code = image_bytes_at(image, address, &size);
	struct x86_instruction first;
	if (!code || !x86_decode(code, size, &first))
		return false;
	bool pushes = first.effect == X86_PUSH || first.effect == X86_PUSH_FP;
	/* For r12 to r15, the second of the two bytes reads as a push too. */
	return (pushes && first.length == 1) ||
	       (first.effect == X86_ADD_TO_SP && first.operand < 0);
}

static bool reach_from_entry(const struct image *image, uint64_t entry, uint64_t pc,
			     unsigned next_call, struct x86_path *arrival)
{
	AUTO_FLOW struct x86_flow flow;
	x86_flow_init(&flow, image, entry, MAX_INSTRUCTIONS_FROM_ENTRY);
	while (x86_flow_next(&flow)) {
		const struct x86_path *path = &flow.path;
		if (path->sp.base != X86_FIRST_SP || path->sp.offset > 0 ||
		    !calls_are_aligned(path->call_alignments, 0) ||
		    (path->call_alignments && !next_call)) {
			x86_flow_drop_path(&flow);
		} else if (path->address == pc) {
			*arrival = *path;
			return path->slack || calls_are_aligned(next_call, -path->sp.offset);
		}
	}
	return false;
}

/*
 * For a function that never returns. Of the prologues that lead to `pc`, the one with the deepest
 * stack is taken to be complete.
 */
static bool infer_from_prologue(const struct image *image, uint64_t pc, unsigned next_call,
				struct rule *rule)
{
	struct x86_path deepest = {0}, path;
	unsigned tried = 0;
	for (uint64_t entry = pc - 1; pc - entry < MAX_ENTRY_DISTANCE && tried < MAX_ENTRIES_TRIED;
	     entry--) {
		if (!could_start_prologue(image, entry))
			continue;
		tried++;
		if (reach_from_entry(image, entry, pc, next_call, &path) &&
		    path.sp.offset < deepest.sp.offset)
			deepest = path;
	}
	if (x86_value_is(deepest.fp_pushed_at, X86_FIRST_SP, -WORD) &&
	    x86_value_is(deepest.fp, X86_FIRST_SP, -WORD)) {
		*rule = rule_of_frame_pointer(RULE_GUESSED);
		return true;
	}
	if (!has_exact_sp(&deepest))
		return false;
	*rule = x86_rule_at_depth((int32_t)-deepest.sp.offset, RULE_GUESSED);
	if (deepest.fp_pushed_at.base == X86_FIRST_SP)
		rule_save_at(rule, REGISTER_FP, BASE_CFA,
			     (int32_t)deepest.fp_pushed_at.offset - WORD);
	return true;
}

bool x86_infer_rule(const struct image *image, uint64_t pc, bool is_return_address,
		    struct rule *rule)
{
	struct exit_search seen = {0};
	if (infer_from_exit(image, pc, is_return_address, rule, &seen) ||
	    infer_from_prologue(image, pc, seen.first_call, rule))
		return true;
	bool is_endless_leaf = !seen.first_call && !seen.has_computed_jump;
	*rule = is_endless_leaf ? x86_rule_at_depth(0, RULE_GUESSED) : seen.fallback;
	return rule->kind != RULE_NONE;
}

static bool ends_frame(enum x86_effect effect)
{
	return effect == X86_LEAVE || effect == X86_POP_FP || effect == X86_FP_FROM_SP;
}

/* It scans the whole function, because an alloca on any path may have run before `pc`. */
static bool measure_frame(const struct image *image, uint64_t setup, uint64_t pc,
			  struct frame_shape *shape)
{
	AUTO_FLOW struct x86_flow flow;
	x86_flow_init(&flow, image, setup, MAX_INSTRUCTIONS);
	x86_flow_next(&flow);
	struct x86_value at_pc = {0}, at_switch = {0};
	uint32_t slack = 0;
	while (x86_flow_next(&flow)) {
		slack = MAX(slack, flow.path.slack);
		if (flow.path.address == pc && at_pc.base == X86_UNKNOWN)
			at_pc = flow.path.sp;
		if (is_jump(&flow, X86_COMPUTED) && at_switch.base == X86_UNKNOWN)
			at_switch = flow.path.sp;
		if (ends_frame(flow.instruction.effect))
			x86_flow_drop_path(&flow);
	}
	if (at_pc.base == X86_UNKNOWN) {
		at_pc = at_switch;
		slack = MAX(slack, MAX_PUSHED_ARGUMENT_BYTES);
	}
	*shape = (struct frame_shape){setup, -at_pc.offset,
				      flow.paths_disagree ? X86_ANY_SLACK : slack};
	return at_pc.base == X86_FIRST_SP && at_pc.offset <= 0 && at_pc.offset > -MAX_DEPTH;
}

bool arch_frame_shape(const struct image *image, uint64_t pc, struct frame_shape *shape)
{
	static const uint8_t sets_frame_pointer[] = {0x48, 0x89, 0xe5}; /* mov %rsp, %rbp */
	unsigned tried = 0;
	for (uint64_t setup = pc - sizeof sets_frame_pointer;
	     pc - setup < MAX_SETUP_DISTANCE && tried < MAX_SETUPS_TRIED; setup--) {
		size_t size;
		const uint8_t *code = image_bytes_at(image, setup, &size);
		if (!code || size < sizeof sets_frame_pointer)
			return false;
		if (memcmp(code, sets_frame_pointer, sizeof sets_frame_pointer) != 0)
			continue;
		if (measure_frame(image, setup, pc, shape))
			return true;
		tried++;
	}
	return false;
}

struct jump_destination arch_follow_entry(const struct image *image, uint64_t entry, uint64_t setup)
{
	AUTO_FLOW struct x86_flow flow;
	x86_flow_init(&flow, image, entry, MAX_INSTRUCTIONS_TO_EXITS);
	struct jump_destination found = {GOES_NOWHERE_ELSE, 0};
	while (x86_flow_next(&flow)) {
		const struct x86_path *path = &flow.path;
		if (path->address == setup && (path->sp.offset == -WORD || path->slack))
			return (struct jump_destination){GOES_TO_ADDRESS, setup};
		if (flow.instruction.effect != X86_JUMP || is_jump(&flow, X86_DIRECT) ||
		    !x86_value_is(path->sp, X86_FIRST_SP, 0))
			continue;
		bool is_only_exit =
			found.kind == GOES_NOWHERE_ELSE && !is_jump(&flow, X86_COMPUTED);
		found = (struct jump_destination){is_only_exit ? GOES_THROUGH_POINTER
							       : GOES_ANYWHERE,
						  x86_flow_target(&flow)};
		x86_flow_drop_path(&flow);
	}
	return flow.instructions_left > 0 ? found : (struct jump_destination){GOES_ANYWHERE, 0};
}
