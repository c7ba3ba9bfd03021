#include "runtime/python/coroutines.h"

enum {
	WORD = sizeof(uint64_t),
	DEPTH_LIMIT = 1 << 14,
	REFERENCE_TAG_MASK = 3,
	INSTRUCTION_BYTES = 2,
	RESUME_AFTER_YIELD_FROM = 2, /* the argument of RESUME; that for an await is higher */
	ITERATOR_PAIR_MINOR = 15,    /* from which an index lies above an awaited object */
};

struct generator {
	uint64_t frame;
	int32_t state;
};

static bool read_generator(const struct inspector *inspector, uint64_t object,
			   struct generator *generator)
{
	const struct python_layout *layout = inspector->target.layout;
	uint64_t body = object + layout->at.object_size;
	uint64_t state_address = body + inspector->layout->generator.state;
	generator->frame = body + inspector->layout->generator.frame;
	if (layout->frames_are_objects) {
		generator->frame = python_read_word(inspector->target, generator->frame, 0);
		generator->state = inspector->layout->states.executing + 1;
		if (!generator->frame)
			return true;
		state_address = generator->frame + layout->at.frame.state;
	}
	int8_t state = 0;
	bool is_read = memory_read(inspector->target.memory, state_address, &state, sizeof state);
	generator->state = (int32_t)state;
	return is_read;
}

static uint64_t first_slot(const struct inspector *inspector, uint64_t frame)
{
	return frame + (inspector->layout->frame.locals ?: inspector->target.layout->at.frame.size);
}

/* The address after the top of a suspended frame's stack. */
static uint64_t end_of_slots(const struct inspector *inspector, uint64_t frame)
{
	struct python_memory target = inspector->target;
	const struct task_layout *layout = inspector->layout;
	if (layout->frame.stack_pointer)
		return python_read_word(target, frame, layout->frame.stack_pointer);
	if (layout->frame.stack)
		return python_read_word(target, frame, layout->frame.stack) +
		       (uint64_t)python_read_int(target, frame, layout->frame.stack_depth) * WORD;
	return first_slot(inspector, frame) +
	       (uint64_t)python_read_int(target, frame, target.layout->at.frame.stack_top) * WORD;
}

/* Gives 0 for a small int that is stored in the reference itself. */
static uint64_t read_slot(const struct inspector *inspector, uint64_t address)
{
	uint64_t reference = python_read_word(inspector->target, address, 0);
	if ((reference & REFERENCE_TAG_MASK) == REFERENCE_TAG_MASK)
		return 0;
	return reference & ~(uint64_t)REFERENCE_TAG_MASK;
}

/* Unlike a coroutine, a generator can also be suspended at a plain yield. */
static bool is_in_yield_from(const struct inspector *inspector, const struct chain_link *link,
			     int32_t state)
{
	struct python_memory target = inspector->target;
	const struct task_layout *layout = inspector->layout;
	if (layout->states.awaiting)
		return state >= layout->states.awaiting;
	struct {
		uint8_t opcode, argument;
	} next;
	if (!layout->code.bytecode)
		return memory_read(target.memory, link->instruction + INSTRUCTION_BYTES, &next,
				   sizeof next) &&
		       next.argument >= RESUME_AFTER_YIELD_FROM;
	struct python_contents bytecode;
	return python_locate_bytes(target,
				   python_read_word(target, link->code, layout->code.bytecode),
				   &bytecode) &&
	       memory_read(target.memory,
			   bytecode.address + (link->instruction + 1) * INSTRUCTION_BYTES, &next,
			   sizeof next) &&
	       next.opcode == layout->code.yield_from;
}

static uint64_t awaited_object(const struct inspector *inspector, uint64_t frame)
{
	uint64_t depth = inspector->layout->minor >= ITERATOR_PAIR_MINOR ? 2 : 1;
	return read_slot(inspector, end_of_slots(inspector, frame) - depth * WORD);
}

/* Appends the frames, root first. */
static enum coroutine_state follow_awaits(struct inspector *inspector, uint64_t object,
					  struct frame_chain *chain)
{
	const struct task_layout *layout = inspector->layout;
	uint64_t cycle_mark = 0; /* moved at each power of two */
	for (size_t steps = 1; steps <= DEPTH_LIMIT; steps++) {
		bool is_root = chain->links.count == 0;
		enum object_kind kind = inspector_kind(inspector, object);
		if (kind == KIND_INVALID || object == cycle_mark)
			return COROUTINE_TORN;
		if (powerof2(steps))
			cycle_mark = object;
		if (kind == KIND_WRAPPER) {
			object = inspector_field(inspector, object, 0);
			continue;
		}
		if (kind != KIND_COROUTINE && kind != KIND_GENERATOR)
			return is_root ? COROUTINE_FOREIGN : COROUTINE_SUSPENDED;

		struct generator generator;
		struct chain_link link;
		if (!read_generator(inspector, object, &generator))
			return COROUTINE_TORN;
		if (generator.state > layout->states.executing)
			return is_root ? COROUTINE_FINISHED : COROUTINE_TORN;
		if (!frame_chain_read_link(inspector->target, generator.frame, &link))
			return COROUTINE_TORN;
		array_push(&chain->links, link);
		if (generator.state == layout->states.executing)
			return is_root ? COROUTINE_RUNNING : COROUTINE_TORN;
		if (generator.state <= layout->states.created)
			return is_root ? COROUTINE_SUSPENDED : COROUTINE_TORN;
		if (kind == KIND_GENERATOR && !is_in_yield_from(inspector, &link, generator.state))
			return COROUTINE_SUSPENDED;
		object = awaited_object(inspector, generator.frame);
	}
	chain->truncated = true;
	return COROUTINE_SUSPENDED;
}

enum coroutine_state coroutine_read_chain(struct inspector *inspector, uint64_t coroutine,
					  struct frame_chain *chain)
{
	chain->links.count = 0;
	chain->truncated = chain->leaves_dropped = false;
	enum coroutine_state state = follow_awaits(inspector, coroutine, chain);
	for (size_t i = 0, count = chain->links.count; i < count / 2; i++)
		SWAP(chain->links.items[i], chain->links.items[count - 1 - i]);
	return state;
}

static uint64_t read_value(struct inspector *inspector, uint64_t slot)
{
	uint64_t value = read_slot(inspector, slot);
	return inspector_kind(inspector, value) == KIND_CELL
		       ? inspector_field(inspector, value, CELL_VALUE_AT)
		       : value;
}

uint64_t frame_first_argument(struct inspector *inspector, uint64_t frame)
{
	return read_value(inspector, first_slot(inspector, frame));
}

void frame_read_values(struct inspector *inspector, uint64_t frame, struct items *values)
{
	uint64_t first = first_slot(inspector, frame), slot = end_of_slots(inspector, frame);
	for (values->count = 0; slot > first && values->count < ITEM_LIMIT; values->count++) {
		slot -= WORD;
		values->items[values->count] = read_value(inspector, slot);
	}
	values->is_partial = slot > first;
}
