/* Interleaves a runtime's frames with the native frames of the same thread, in call order. */
#pragma once

#include "runtime/dispatch_table.h"
#include "unwind/walk.h"

/*
 * Replaces `merged`. The frames of `interpreted` take the place of the native frame that holds
 * their anchor. If they do not fit, it gives both stacks whole, with "[unmerged]" between them.
 * Where the native walk ends before they do, "[native frames lost]" stands.
 */
void merge_frames(struct frame_list *merged, const struct frame_list *interpreted,
		  const struct walk *native, const struct dispatch_table *dispatch);

/* Fills an empty list with the walk's frames, and those of `managed` in place of their own. */
void merge_managed_frames(struct frame_list *merged, const struct frame_list *managed,
			  const struct walk *native);

/* Whether the innermost interpreted frame belongs to a call that was made below `sp`. */
bool frames_reach_below(const struct frame_list *frames, uint64_t sp);
