#include "runtime/merge.h"

static void add_interpreted(struct frame_list *merged, const struct frame_list *interpreted,
			    size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		array_push(&merged->frames, interpreted->frames.items[i]);
}

static void add_native(struct frame_list *merged, const struct native_frame *frame,
		       const struct dispatch_table *dispatch)
{
	*array_append(&merged->frames) = (struct stack_frame){
		.native = frame, .language = "native", .hides = dispatch->is_dispatch};
}

/* The end of the interpreted frames, from `first` on, whose anchors lie in the native frame. */
static size_t end_of_anchored(const struct frame_list *interpreted, size_t first,
			      const struct native_frame *frame)
{
	const struct stack_frame *frames = interpreted->frames.items;
	size_t end = first;
	while (end < interpreted->frames.count && frames[end].anchor >= frame[0].sp &&
	       frames[end].anchor < frame[1].sp)
		end++;
	return end;
}

static bool is_generated(const struct native_frame *frame)
{
	return frame->image && image_is_jit(frame->image);
}

/* Code that the loop calls directly is its own bytecode, compiled. */
static void drop_compiled_code(struct frame_list *merged)
{
	for (; merged->frames.count > 0; merged->frames.count--) {
		const struct native_frame *callee =
			merged->frames.items[merged->frames.count - 1].native;
		if (!callee || !is_generated(callee))
			return;
	}
}

/*
 * Replaces each call of the evaluation loop with the frames that it runs, and returns how many
 * of those it placed. In a stripped interpreter, every frame of the interpreter that leads
 * straight to such a call counts as dispatch. So does the stub that some generate to call it,
 * and bytecode that the runtime has compiled.
 */
static size_t interleave(struct frame_list *merged, const struct frame_list *interpreted,
			 const struct walk *native, const struct dispatch_table *dispatch)
{
	const struct native_frame *last = &native->frames.items[native->frames.count - 1];
	size_t placed = 0;
	bool leads_to_loop = false, calls_loop = false;
	array_for_each (frame, &native->frames) {
		bool inside = frame->image == dispatch->image;
		bool is_stub = is_generated(frame) &&
			       (calls_loop || (frame->is_managed && dispatch->walks_compiled_code));
		size_t end = inside && frame < last ? end_of_anchored(interpreted, placed, frame)
						    : placed;
		calls_loop = end > placed;
		leads_to_loop = calls_loop || (leads_to_loop && (inside || is_stub));
		bool hidden = calls_loop || is_stub || (leads_to_loop && !dispatch->complete) ||
			      (inside && dispatch_table_has(dispatch, frame->address));
		if (calls_loop)
			drop_compiled_code(merged);
		if (!hidden)
			add_native(merged, frame, dispatch);
		add_interpreted(merged, interpreted, placed, end);
		placed = end;
	}
	return placed;
}

void merge_frames(struct frame_list *merged, const struct frame_list *interpreted,
		  const struct walk *native, const struct dispatch_table *dispatch)
{
	merged->frames.count = 0;
	merged->truncated = interpreted->truncated || native->end != WALK_ROOT;
	merged->lost_native_frames = false;
	size_t placed = interleave(merged, interpreted, native, dispatch);
	if (placed == interpreted->frames.count)
		return;

	/* Frames beyond the end of a truncated walk are still its callers. Others do not fit. */
	uint64_t last_sp = native->frames.items[native->frames.count - 1].sp;
	if (!merged->truncated || interpreted->frames.items[placed].anchor < last_sp) {
		merged->frames.count = placed = 0;
		array_for_each (frame, &native->frames)
			add_native(merged, frame, dispatch);
		array_push(&merged->frames, stack_frame_marker("[unmerged]", 0));
	} else if (native->end != WALK_ROOT) {
		array_push(&merged->frames, stack_frame_marker("[native frames lost]", 0));
		merged->lost_native_frames = true;
		merged->truncated = interpreted->truncated;
	}
	add_interpreted(merged, interpreted, placed, interpreted->frames.count);
}

void merge_managed_frames(struct frame_list *merged, const struct frame_list *managed,
			  const struct walk *native)
{
	merged->truncated = managed->truncated || native->end != WALK_ROOT;
	size_t placed = 0;
	array_for_each (frame, &native->frames) {
		if (frame->follows_gap)
			array_push(&merged->frames, stack_frame_marker("[native frames lost]", 0));
		merged->lost_native_frames |= frame->follows_gap;
		while (placed < managed->frames.count &&
		       managed->frames.items[placed].anchor <= frame->sp)
			array_push(&merged->frames, managed->frames.items[placed++]);
		if (!frame->is_managed)
			*array_append(&merged->frames) =
				(struct stack_frame){.native = frame, .language = "native"};
	}
	add_interpreted(merged, managed, placed, managed->frames.count);
}

bool frames_reach_below(const struct frame_list *frames, uint64_t sp)
{
	array_for_each (frame, &frames->frames)
		if (!frame->native && frame->anchor)
			return frame->anchor < sp;
	return false;
}
