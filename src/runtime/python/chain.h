/*
 * Follows a thread state's chain of frames, without looking at their code.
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
	uint64_t code;	      /* an address */
	uint64_t instruction; /* an address; in 3.10, an index */
	uint64_t anchor;      /* 0 when unknown */
	int32_t copy_index;   /* of the thread's own copy of the bytecode, if not 0 */
	bool in_generator;
	bool runs_collector; /* this frame set off the garbage collection that is under way */
};

/* All zeros at first. */
struct chain {
	ARRAY(struct chain_link) links; /* leaf first */
	bool truncated;			/* at the root end, for its length */
	bool cut;			/* at the leaf end, by chain_confirm */
};

struct chain_options {
	bool held;    /* the thread is not moving */
	bool anchors; /* wanted even where they cost further reads */
	/* If set and the frames turn out to equal it, what lies below them is not read again. */
	const struct chain *rooted;
};

/* Appends the state's frames. Returns false if they do not lead to a root. */
bool chain_follow(struct chain *chain, struct python_memory target,
		  const struct thread_state *state, struct chain_options options);

/*
 * A copy of a moving thread takes time, in which one call chain can replace another. This looks
 * at the frames again in a `later` copy, and cuts the chain above the first that was replaced.
 */
void chain_confirm(struct chain *chain, struct python_memory later);

/* True if both have the same code in the same frames. */
bool chain_equals(const struct chain *a, const struct chain *b);
