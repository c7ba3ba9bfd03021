#include "core/stacks.h"

#include "base/cleanup.h"
#include "record/stack/intern.h"
#include "target/arch.h"
#include "unwind/arch.h"

static void walk_deinit(struct walk *walk)
{
	array_deinit(&walk->frames);
}

static void frame_list_deinit(struct frame_list *list)
{
	array_deinit(&list->frames);
}

static void walk_thread(struct core_stacks *stacks, const struct core_thread *thread,
			bool is_in_call, struct walk *walk)
{
	struct walk_input input = {.tid = thread->tid,
				   .memory = stacks->memory,
				   .managed =
					   runtime_set_managed_code(stacks->runtimes, thread->tid),
				   .held = true};
	arch_decode_registers(&thread->registers, &input.registers);
	unwind(stacks->space, &input, walk);
	/* As in a live process, a waiting thread is at its call, and not after it. */
	struct native_frame *leaf = &walk->frames.items[0];
	if (is_in_call && leaf->image && arch_follows_system_call(leaf->image, leaf->address))
		leaf->address--;
	diagnostics_count(&stacks->buffer->diagnostics, STAT_WALKS_FRAME_POINTER,
			  walk->used_frame_pointer);
}

const struct raw_stack *core_stacks_build(struct core_stacks *stacks,
					  const struct core_thread *thread, bool is_in_call)
{
	struct stack_table *table = &stacks->buffer->stacks;
	AUTO_ARRAY raw_frame_list raw = {0};
	AUTO(frame_list_deinit) struct frame_list frames = {0};
	AUTO(walk_deinit) struct walk walk = {0};
	struct runtime_copy copy = {COPY_NO_FRAMES, NULL};
	if (stacks->frame_kind != FRAMES_NATIVE)
		copy = runtime_set_copy(stacks->runtimes, thread->tid, true);
	bool is_mixed = stacks->frame_kind == FRAMES_MIXED;
	struct registers registers;
	arch_decode_registers(&thread->registers, &registers);
	bool walks_first = runtime_take_registers(&copy, &registers, NULL) > 0 || is_mixed ||
			   copy.result == COPY_NO_FRAMES;
	if (walks_first)
		walk_thread(stacks, thread, is_in_call, &walk);
	bool is_read =
		copy.result == COPY_NO_FRAMES
			? runtime_set_name_walk(stacks->runtimes, &walk, &frames) == NAMING_DONE
			: runtime_decode(&copy, is_mixed ? &walk : NULL, &frames);
	if (is_read && frames.frames.count > 0) {
		intern_frames(table, &frames, &raw);
		diagnostics_count(&stacks->buffer->diagnostics, STAT_NATIVE_FRAMES_LOST,
				  frames.lost_native_frames);
		return stack_table_stack(table, &raw, frames.truncated);
	}

	stacks->unreadable += copy.result != COPY_NO_FRAMES;
	if (!walks_first)
		walk_thread(stacks, thread, is_in_call, &walk);
	intern_walk(table, &walk, &raw);
	return stack_table_stack(table, &raw, walk.end != WALK_ROOT);
}
