/*
 * Names the frames of a walk. The thread has run on and the collector may have moved what they
 * point at, so a name needs two witnesses: a closure and its bytecode, or a closure and its code.
 */
#pragma once

#include "runtime/v8/frames.h"
#include "runtime/v8/reader.h"

struct v8_naming {
	size_t scripted; /* frames that were found in a script */
	size_t frames_lost, lines_lost;
};

/* Appends to the list. */
struct v8_naming v8_name_frames(struct v8_reader *reader, const struct v8_walk *walk,
				struct frame_list *list);
