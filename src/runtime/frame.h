/* The frames of a stack that has been read: a runtime's own, native ones and markers. */
#pragma once

#include "base/array.h"
#include "model/catalog.h"

#include <stdbool.h>
#include <stdint.h>

struct native_frame;

/* Its pointers are valid until the next copy or update of the set, and no longer than the walk. */
struct stack_frame {
	const struct native_frame *native; /* or NULL, and then the names and position are set */
	const char *language;		   /* its name in a stream; a static string */
	const char *function;
	const char *path;
	int line; /* these four as in struct frame */
	int end_line;
	int column;
	int end_column;
	const char *arguments; /* these two as in struct frame, or NULL */
	const char *locals;
	/*
	 * A word for the caller, or NULL. It is zero at first and is kept for as long as the
	 * runtime caches this code position, so that the caller need not hash the names again.
	 */
	uint64_t *memo;
	/*
	 * For a native frame among a runtime's frames: whether a function that was inlined into it
	 * is dispatch and should be hidden. Any thread may call it at any time.
	 */
	bool (*hides)(const char *function);
	/* For the merge: a stack address within the native frame that runs this one, or 0. */
	uint64_t anchor;
	/* Where anchors are not known: it is the outermost that its call of the loop runs. */
	bool is_entry;
};

/* Reused from sample to sample. All zeros is empty. */
struct frame_list {
	ARRAY(struct stack_frame) frames; /* leaf first */
	bool truncated;
	bool lost_native_frames; /* set by the merge */
};

/* For a language that knows no columns. */
static inline struct stack_frame stack_frame_at_line(const char *language, const char *function,
						     const char *path, int line)
{
	return (struct stack_frame){.language = language,
				    .function = function,
				    .path = path,
				    .line = line,
				    .column = NO_COLUMN,
				    .end_column = NO_COLUMN};
}

/* A frame that is not code, such as "<GC>". */
static inline struct stack_frame stack_frame_marker(const char *name, uint64_t anchor)
{
	struct stack_frame frame = stack_frame_at_line("marker", name, "", 0);
	frame.anchor = anchor;
	return frame;
}
