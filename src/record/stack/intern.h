/* Turns the frames that were read from a target into raw frames. */
#pragma once

#include "record/writer/raw_stack.h"
#include "runtime/frame.h"
#include "unwind/walk.h"

const struct raw_frame *intern_frame(struct stack_table *table, const struct stack_frame *frame);
/* These two append to `raw`. */
void intern_frames(struct stack_table *table, const struct frame_list *frames, raw_frame_list *raw);
void intern_walk(struct stack_table *table, const struct walk *walk, raw_frame_list *raw);
