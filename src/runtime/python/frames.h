/* Turns a Python frame into a frame of a stack, for threads and tasks alike. */
#pragma once

#include "runtime/frame.h"
#include "runtime/python/code.h"
#include "runtime/python/frame_chain.h"
#include "runtime/python/variables.h"

/* The caller sets the first four fields, and the rest starts as zeros. */
struct frame_context {
	struct python_memory target;
	const struct memory *live; /* for the variables, where `target` is a snapshot */
	bool reads_locals;
	bool is_running;     /* the frames are those of a thread that does not stand still */
	size_t lines_lost;   /* rises for each frame whose instruction is not in its line table */
	ARRAY(char *) texts; /* of the variables */
	struct variable_reader variables;
};

/* Ends the life of the variables of all frames so far. Call it before each stack. */
void frame_context_clear(struct frame_context *context);
void frame_context_deinit(struct frame_context *context);

/* All that a frame needs from the target. */
struct python_frame {
	struct python_code *code;
	int64_t instruction; /* an index; -1 before the first */
	uint64_t anchor;
	const char *arguments, *locals;
};

enum frame_status {
	FRAME_SHOWN,
	FRAME_STARTING, /* as in a traceback, a frame does not show while it is being set up */
	FRAME_OUTSIDE,	/* its instruction is not in its code, so it may have been torn */
};

/* `code` is that of `link->code`, and has been checked. `frame` is filled in every case. */
enum frame_status python_frame_copy(struct frame_context *context, const struct chain_link *link,
				    struct python_code *code, struct python_frame *frame);
/*
 * Appends the frame, and reads nothing. It is valid while the code stays cached and the context is
 * not cleared.
 */
void python_frame_decode(struct frame_context *context, const struct python_frame *frame,
			 struct frame_list *frames);

/* Both steps at once. It appends the frame if it returns FRAME_SHOWN. */
enum frame_status python_frame_append(struct frame_context *context, const struct chain_link *link,
				      struct python_code *code, struct frame_list *frames);
