#include "unwind/aarch64_flow.h"

#include "target/registers.h"

enum { WORD = 8 };

static const struct aarch64_value unknown = {AARCH64_UNKNOWN, 0};

void aarch64_flow_init(struct aarch64_flow *flow, const struct image *image, uint64_t address,
		       unsigned max_instructions)
{
	*flow = (struct aarch64_flow){.image = image, .instructions_left = max_instructions};
	array_push(&flow->pending, (struct aarch64_path){.address = address,
							 .sp = {AARCH64_FIRST_SP, 0},
							 .fp = {AARCH64_FIRST_FP, 0}});
}

void aarch64_flow_deinit(struct aarch64_flow *flow)
{
	array_deinit(&flow->pending);
	map_deinit(&flow->visited);
}

void aarch64_flow_drop_path(struct aarch64_flow *flow)
{
	flow->path_is_live = false;
}

static struct aarch64_value plus(struct aarch64_value value, int64_t offset)
{
	return (struct aarch64_value){value.base, value.offset + offset};
}

static void change(struct aarch64_history *history, struct aarch64_value loaded_from)
{
	history->loaded_from = loaded_from;
	history->is_changed =
		loaded_from.base == AARCH64_UNKNOWN ||
		!aarch64_value_is(history->saved_at, loaded_from.base, loaded_from.offset);
}

static void access_slot(struct aarch64_path *path, bool is_load, unsigned number,
			struct aarch64_value slot)
{
	if (number != REGISTER_FP && number != REGISTER_LR)
		return;
	struct aarch64_history *history =
		number == REGISTER_FP ? &path->fp_history : &path->link_history;
	if (is_load)
		change(history, slot);
	else if (!history->is_changed && history->saved_at.base == AARCH64_UNKNOWN)
		history->saved_at = slot;
	if (is_load && number == REGISTER_FP)
		path->fp =
			history->is_changed ? unknown : (struct aarch64_value){AARCH64_FIRST_FP, 0};
}

static void execute(struct aarch64_flow *flow)
{
	struct aarch64_path *path = &flow->path;
	const struct aarch64_instruction *instruction = &flow->instruction;
	path->address += AARCH64_INSTRUCTION;
	switch (instruction->effect) {
	case AARCH64_CALL:
		change(&path->link_history, unknown);
		path->has_called = true;
		break;
	case AARCH64_JUMP:
		path->address = instruction->destination;
		flow->path_is_live = instruction->target == AARCH64_DIRECT;
		break;
	case AARCH64_BRANCH:
		array_push(&flow->pending, *path);
		flow->pending.items[flow->pending.count - 1].address = instruction->destination;
		break;
	case AARCH64_RETURN:
	case AARCH64_TRAP:
		flow->path_is_live = false;
		break;
	case AARCH64_ADD_TO_SP:
		path->sp = plus(path->sp, instruction->offset);
		break;
	case AARCH64_COMPUTE_SP:
		path->sp = unknown;
		break;
	case AARCH64_FP_FROM_SP:
		path->fp = plus(path->sp, instruction->offset);
		change(&path->fp_history, unknown);
		break;
	case AARCH64_SP_FROM_FP:
		path->sp = plus(path->fp, instruction->offset);
		break;
	case AARCH64_STORE:
	case AARCH64_LOAD:
		for (int i = 0; i < 2; i++)
			access_slot(path, instruction->effect == AARCH64_LOAD,
				    instruction->registers[i],
				    plus(path->sp, instruction->offset + i * WORD));
		path->sp = plus(path->sp, instruction->writeback);
		break;
	case AARCH64_OTHER:
		break;
	}
}

bool aarch64_flow_next(struct aarch64_flow *flow)
{
	if (flow->path_is_live)
		execute(flow);
	while (!flow->path_is_live || map_get(&flow->visited, flow->path.address)) {
		if (flow->pending_taken == flow->pending.count)
			return false;
		flow->path = flow->pending.items[flow->pending_taken++];
		flow->path_is_live = true;
	}
	if (flow->instructions_left == 0)
		return false;
	flow->instructions_left--;
	map_put(&flow->visited, flow->path.address, flow);
	flow->instruction = aarch64_decode(flow->image, flow->path.address);
	return true;
}
