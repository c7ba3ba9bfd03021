#include "runtime/anchors.h"

static bool is_loop(const struct native_frame *frame, const struct dispatch_table *dispatch)
{
	return frame->image == dispatch->image && dispatch_table_has_loop(dispatch, frame->address);
}

/* Of loops that call each other for the same frames, the innermost one counts. */
static bool runs_frames(const struct native_frame *frame, const struct walk *native,
			const struct dispatch_table *dispatch)
{
	enum { MOST_FRAMES_BETWEEN = 2 };
	if (!is_loop(frame, dispatch))
		return false;
	for (long between = 1; dispatch->loop_calls_itself && between <= MOST_FRAMES_BETWEEN &&
			       between < frame - native->frames.items;
	     between++) {
		const struct native_frame *callee = frame - between;
		if (callee->image != dispatch->image ||
		    dispatch_table_starts_frames(dispatch, callee->address))
			break;
		if (is_loop(callee - 1, dispatch))
			return false;
	}
	return true;
}

/*
 * How many more calls of the loop there are than entries. For a moment a loop runs without its
 * frame, or a frame waits for its loop, and that is then the innermost one.
 */
static long surplus_of_loops(const struct frame_list *frames, const struct walk *native,
			     const struct dispatch_table *dispatch)
{
	long surplus = 0;
	if (native->end != WALK_ROOT || frames->truncated)
		return 0;
	array_for_each (frame, &native->frames)
		surplus += runs_frames(frame, native, dispatch);
	array_for_each (frame, &frames->frames)
		surplus -=
			frame->is_entry || frame == &frames->frames.items[frames->frames.count - 1];
	return surplus;
}

/* Returns the index after the entry frame. */
static size_t anchor_up_to_entry(struct frame_list *frames, size_t next, uint64_t anchor)
{
	while (next < frames->frames.count) {
		struct stack_frame *frame = &frames->frames.items[next++];
		frame->anchor = anchor;
		if (frame->is_entry)
			break;
	}
	return next;
}

void anchor_by_entries(struct frame_list *frames, const struct walk *native,
		       const struct dispatch_table *dispatch)
{
	long surplus = surplus_of_loops(frames, native, dispatch);
	size_t next = 0;
	array_for_each (frame, &native->frames) {
		if (!runs_frames(frame, native, dispatch) || surplus < -1 || surplus > 1)
			continue;
		for (long groups = 1 - surplus; groups > 0; groups--)
			next = anchor_up_to_entry(frames, next, frame->sp);
		surplus = 0;
	}
	/* The rest lie beyond the end of the walk, or else do not fit. */
	while (next < frames->frames.count)
		next = anchor_up_to_entry(frames, next, UINT64_MAX);
}
