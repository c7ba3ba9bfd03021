/*
 * Walks a thread state's linked list of frames, without reading their code objects.
 *
 * From 3.11 one call of the C evaluation loop runs many Python frames. Each frame's anchor is an
 * address within the C frame of that call, which is what places it in a native stack:
 *
 *     Python frames      C stack
 *     key     ------+--> _PyEval_EvalFrameDefault
 *                        list_sort_impl
 *     sort    ------+
 *     main    ------+--> _PyEval_EvalFrameDefault
 */
#pragma once

#include "base/array.h"
#include "runtime/python/states.h"

struct chain_link {
	uint64_t frame;
	uint64_t previous;    /* the caller's frame */
	uint64_t code;	      /* an address */
	uint64_t instruction; /* an address; in 3.10, an index */
	uint64_t anchor;      /* 0 when unknown */
	int32_t copy_index;   /* of the thread's own copy of the bytecode, if not 0 */
	bool in_generator;
	bool runs_collector; /* this frame set off the garbage collection that is under way */
};

/* All zeros at first. */
struct frame_chain {
	ARRAY(struct chain_link) links; /* leaf first */
	bool truncated;			/* frames at the root end were dropped, for its length */
	bool leaves_dropped;		/* by frame_chain_confirm */
};

struct chain_options {
	bool held;    /* the thread is not running */
	bool anchors; /* wanted even where they cost further reads */
	/*
	 * If set, the walk ends as soon as its frames equal this chain, which is known to be whole.
	 */
	const struct frame_chain *known;
};

/*
 * Reads the one frame at an address, such as a suspended coroutine's. A frame that only marks a
 * call from C has no code.
 */
bool frame_chain_read_link(struct python_memory target, uint64_t address, struct chain_link *link);

/* Appends the state's frames. Returns false if they do not lead to a root. */
bool frame_chain_walk(struct frame_chain *chain, struct python_memory target,
		      const struct thread_state *state, struct chain_options options);

/*
 * A running thread can replace one call chain with another while it is copied. This reads the
 * frames again from a `later` copy, and drops the callees of the outermost frame that was replaced.
 * That frame goes too if it was not copied along with its caller.
 */
void frame_chain_confirm(struct frame_chain *chain, struct python_memory later);

/* True if both have the same code in the same frames. */
bool frame_chain_equals(const struct frame_chain *a, const struct frame_chain *b);
