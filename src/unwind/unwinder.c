#include "unwind/unwinder.h"

#include "base/macros.h"
#include "unwind/managed.h"
#include "unwind/recover.h"
#include "unwind/recover_link.h"

/* The size of the registers saved in a signal frame, rounded up. */
enum { SWITCHING_FRAME_BYTES = 1024 };

/* An address within the instruction that the frame is executing. */
static uint64_t frame_address(const struct walk_cursor *frame)
{
	uint64_t pc = cursor_pc(frame);
	if (frame->pc_is_return_address)
		return frame->rule->flags & RULE_TRAMPOLINE ? pc : pc - 1;
	bool is_waiting = !registers_has(&frame->registers, REGISTER_FP);
	return pc -
	       (is_waiting && frame->region && arch_follows_system_call(frame->region->image, pc));
}

static struct image *image_with_perf_map(struct walker *walker)
{
	if (!walker->jit_image)
		walker->jit_image =
			address_space_jit_image(walker->space, walker->input->time_nsec);
	return walker->jit_image;
}

static void add_frame(struct walk *walk, const struct walk_cursor *frame)
{
	array_push(&walk->frames, (struct native_frame){
					  .image = frame->region ? frame->region->image : NULL,
					  .address = frame_address(frame),
					  .sp = cursor_sp(frame),
					  .follows_gap = frame->follows_gap,
				  });
	walk->switched_stacks |= frame->stack_switches > 0;
	walk->used_libunwind |= frame->found_by_libunwind;
	walk->used_frame_pointer |= frame->found_by_guess;
	if (frame->stack_switches == 0)
		walk->stack_end = cursor_sp(frame);
}

static enum walk_end end_of(enum step step, const struct walk_input *input)
{
	if (step == STEP_AT_ROOT)
		return WALK_ROOT;
	if (step == STEP_NEEDS_STACK)
		return WALK_NEEDS_STACK;
	if (step == STEP_NEEDS_REGISTERS && !registers_has(&input->registers, REGISTER_FP))
		return WALK_NEEDS_REGISTERS;
	return WALK_LOST;
}

static bool recover_register(struct walker *walker, const struct walk_cursor *frame,
			     struct walk_cursor *caller)
{
	walker->is_trial = true;
	bool is_found = recover_link(walker, frame, caller) ||
			recover_frame_pointer(walker, frame, true, caller);
	walker->is_trial = false;
	return is_found;
}

/* `frame` is the walk's latest. */
static enum step find_caller(struct walker *walker, struct walk *walk,
			     const struct walk_cursor *frame, struct walk_cursor *caller)
{
	caller->found_by_runtime = false;
	enum step step = step_to_caller(walker, frame, caller);
	bool is_managed = caller->found_by_runtime;
	struct native_frame *latest = &walk->frames.items[walk->frames.count - 1];
	latest->is_managed = is_managed;
	if (!is_managed && frame->region && !frame->region->module)
		latest->image = image_with_perf_map(walker);
	if (step == STEP_NEEDS_REGISTERS && !is_managed &&
	    recover_register(walker, frame, caller)) {
		walk->recovered_register = true;
		return STEP_DONE;
	}
	bool is_stuck = step == STEP_NEEDS_REGISTERS || step == STEP_LOST;
	return is_stuck && !is_managed && step_over_gap(walker, frame, caller) ? STEP_DONE : step;
}

static void walk_frames(struct walker *walker, struct walk *walk)
{
	*walk = (struct walk){.frames = walk->frames};
	walk->frames.count = 0;

	struct walk_cursor cursors[2];
	struct walk_cursor *frame = &cursors[0], *caller = &cursors[1];
	cursor_at_leaf(walker, frame);
	enum step step;
	do {
		add_frame(walk, frame);
		if (walk->frames.items[0].image)
			walker->unmapped_pc = 0; /* it came from a guess that was rejected */
		step = find_caller(walker, walk, frame, caller);
		if (frame->stack_switches == 0 && frame->rule->flags & RULE_MAY_SWITCH_STACKS)
			walk->stack_end += SWITCHING_FRAME_BYTES;
		SWAP(frame, caller);
	} while (step == STEP_DONE && walk->frames.count < MAX_WALK_DEPTH);

	walk->end = end_of(step, walker->input);
	walk->late_address = walker->stack.late_address;
	if (walk->end == WALK_NEEDS_STACK)
		walk->missing_address = walker->missing_address;
}

/* Returns false if the regions turned out to have changed. */
static bool try_walk(struct address_space *space, const struct walk_input *input, struct walk *walk)
{
	struct walker walker; /* too large to clear for each walk */
	walker.space = space;
	walker.source = address_space_source(space);
	walker.input = input;
	walker.unmapped_pc = 0;
	walker.jit_image = NULL;
	walker.is_trial = false;
	stack_reader_init(&walker.stack, input);
	if (input->managed)
		input->managed->begin(input->managed, input);

	address_space_begin_walk(space);
	walk_frames(&walker, walk);
	walk->replaced_at = address_space_walk_replaced_at(space);
	return address_space_confirm_walk(space, input->tid, walk->end == WALK_LOST,
					  walker.unmapped_pc);
}

void unwind(struct address_space *space, const struct walk_input *input, struct walk *walk)
{
	if (!try_walk(space, input, walk))
		try_walk(space, input, walk);
}
