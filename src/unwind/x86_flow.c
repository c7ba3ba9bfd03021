#include "unwind/x86_flow.h"

enum { WORD = 8, MAX_ALIGNMENT = 1 << 16 };

static void add_path(struct x86_flow *flow, struct x86_path path, uint64_t address)
{
	/* The map's value only has to tell stack pointers apart, and not be NULL. */
	void *sp = (void *)((uintptr_t)path.sp.offset << 3 | path.sp.base << 1 | 1);
	void *earlier = map_get(&flow->visited, address);
	if (earlier) {
		flow->paths_disagree |= earlier != sp;
		return;
	}
	map_put(&flow->visited, address, sp);
	path.address = address;
	array_push(&flow->pending, path);
}

void x86_flow_init(struct x86_flow *flow, const struct image *image, uint64_t address,
		   unsigned max_instructions)
{
	*flow = (struct x86_flow){.image = image, .instructions_left = max_instructions};
	add_path(flow, (struct x86_path){.sp = {X86_FIRST_SP, 0}, .fp = {X86_FIRST_FP, 0}},
		 address);
}

void x86_flow_start_after_call(struct x86_flow *flow)
{
	flow->pending.items[0].call_alignments = x86_alignment_bit(0);
}

void x86_flow_deinit(struct x86_flow *flow)
{
	array_deinit(&flow->pending);
	map_deinit(&flow->visited);
}

static struct x86_value plus(struct x86_value value, int64_t offset)
{
	return (struct x86_value){value.base, value.offset + offset};
}

static void load_fp(struct x86_path *path, struct x86_value slot)
{
	if (slot.base != X86_UNKNOWN && x86_value_is(path->fp_pushed_at, slot.base, slot.offset)) {
		path->fp = (struct x86_value){X86_FIRST_FP, 0};
		path->fp_loaded_from = (struct x86_value){X86_UNKNOWN, 0};
	} else {
		path->fp = (struct x86_value){X86_UNKNOWN, 0};
		path->fp_loaded_from = slot;
	}
}

static void sp_from_fp(struct x86_path *path, int64_t offset)
{
	path->sp = plus(path->fp, offset);
	path->slack = 0;
}

static void pop_fp(struct x86_path *path)
{
	load_fp(path, path->sp);
	path->sp.offset += WORD;
}

static void align_sp(struct x86_path *path, int64_t mask)
{
	bool is_small = mask < 0 && mask >= -MAX_ALIGNMENT && path->slack == 0;
	path->slack = is_small ? (uint32_t)-mask : X86_ANY_SLACK;
}

static void change_stack(struct x86_path *path, const struct x86_instruction *instruction)
{
	switch (instruction->effect) {
	case X86_PUSH_FP:
		path->sp.offset -= WORD;
		if (path->fp_pushed_at.base == X86_UNKNOWN &&
		    x86_value_is(path->fp, X86_FIRST_FP, 0))
			path->fp_pushed_at = path->sp;
		break;
	case X86_PUSH:
		path->sp.offset -= WORD;
		break;
	case X86_POP:
		path->sp.offset += WORD;
		break;
	case X86_POP_FP:
		pop_fp(path);
		break;
	case X86_LEAVE:
		sp_from_fp(path, 0);
		pop_fp(path);
		break;
	case X86_ADD_TO_SP:
		path->sp.offset += instruction->operand;
		break;
	case X86_ALIGN_SP:
		align_sp(path, instruction->operand);
		break;
	case X86_CLOBBER_SP:
		path->slack = X86_ANY_SLACK;
		break;
	case X86_SP_FROM_FP:
		sp_from_fp(path, instruction->operand);
		break;
	case X86_FP_FROM_SP:
		path->fp = path->slack ? (struct x86_value){X86_UNKNOWN, 0}
				       : plus(path->sp, instruction->operand);
		break;
	case X86_LOAD_FP:
		load_fp(path, plus(path->sp, instruction->operand));
		break;
	case X86_CALL:
		if (path->sp.base == X86_FIRST_SP && path->slack == 0)
			path->call_alignments |= x86_alignment_bit(path->sp.offset);
		break;
	default:
		break;
	}
}

static void execute(struct x86_flow *flow)
{
	const struct x86_instruction *instruction = &flow->instruction;
	enum x86_effect effect = instruction->effect;
	uint64_t next = flow->path.address + instruction->length;
	/* A switch's jump table is not read, but one of its targets tends to follow the jump. */
	bool may_be_switch = effect == X86_JUMP && instruction->target == X86_COMPUTED &&
			     flow->path.sp.offset <= 0;
	if (effect == X86_BRANCH || may_be_switch)
		add_path(flow, flow->path, next);
	if (effect == X86_BRANCH || (effect == X86_JUMP && instruction->target == X86_DIRECT))
		add_path(flow, flow->path, x86_flow_target(flow));
	if (effect == X86_BRANCH || effect == X86_JUMP || effect == X86_RETURN ||
	    effect == X86_TRAP)
		x86_flow_drop_path(flow);
	change_stack(&flow->path, instruction);
	flow->path.address = next;
}

/* Paths are taken breadth first, so the nearest exit of a large function is found early. */
bool x86_flow_next(struct x86_flow *flow)
{
	if (flow->path_is_live)
		execute(flow);
	while (flow->instructions_left > 0) {
		if (!flow->path_is_live) {
			if (flow->pending_taken == flow->pending.count)
				return false;
			flow->path = flow->pending.items[flow->pending_taken++];
		}
		flow->instructions_left--;
		size_t size;
		const uint8_t *code = image_bytes_at(flow->image, flow->path.address, &size);
		flow->path_is_live = code && x86_decode(code, size, &flow->instruction);
		if (flow->path_is_live)
			return true;
	}
	return false;
}

void x86_flow_drop_path(struct x86_flow *flow)
{
	flow->path_is_live = false;
}
