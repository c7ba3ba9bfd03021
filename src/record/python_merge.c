#include "record/python_merge.h"

static void add_python_frames(struct merged_stack *merged, const struct python_stack *python,
			      size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		array_push(&merged->frames,
			   (struct merged_frame){.python = &python->frames.items[i]});
}

/* The end of the run of Python frames, from `first` on, whose anchors lie in the native frame. */
static size_t end_of_run(const struct python_stack *python, size_t first,
			 const struct native_frame *frame)
{
	size_t end = first;
	while (end < python->frames.count && python->frames.items[end].anchor >= frame[0].sp &&
	       python->frames.items[end].anchor < frame[1].sp)
		end++;
	return end;
}

/*
 * A call of the evaluation loop gives way to the Python frames that it runs. Without symbols
 * for the rest, all of the interpreter that leads straight to such a call counts as dispatch.
 * Returns how many Python frames found their place.
 */
static size_t interleave(struct merged_stack *merged, const struct python_stack *python,
			 const struct walk *native, const struct image *interpreter,
			 const struct dispatch_table *dispatch)
{
	const struct native_frame *last = &native->frames.items[native->frames.count - 1];
	size_t placed = 0;
	bool leads_to_python = false;
	array_for_each (frame, &native->frames) {
		bool inside = frame->image == interpreter;
		size_t end = inside && frame < last ? end_of_run(python, placed, frame) : placed;
		leads_to_python = inside && (leads_to_python || end > placed);
		bool hidden = end > placed || (leads_to_python && !dispatch->complete) ||
			      (inside && dispatch_table_has(dispatch, frame->address));
		if (!hidden)
			array_push(&merged->frames, (struct merged_frame){.native = frame});
		add_python_frames(merged, python, placed, end);
		placed = end;
	}
	return placed;
}

void python_merge(struct merged_stack *merged, const struct python_stack *python,
		  const struct walk *native, const struct image *interpreter,
		  const struct dispatch_table *dispatch)
{
	merged->frames.count = 0;
	merged->truncated = python->truncated || native->end != WALK_ROOT;
	size_t placed = interleave(merged, python, native, interpreter, dispatch);
	if (placed == python->frames.count)
		return;

	/* Frames beyond the end of a truncated walk are still its callers. Others do not fit. */
	uint64_t last_sp = native->frames.items[native->frames.count - 1].sp;
	if (!merged->truncated || python->frames.items[placed].anchor < last_sp) {
		merged->frames.count = placed = 0;
		array_for_each (frame, &native->frames)
			array_push(&merged->frames, (struct merged_frame){.native = frame});
		array_push(&merged->frames, (struct merged_frame){0});
	}
	add_python_frames(merged, python, placed, python->frames.count);
}
