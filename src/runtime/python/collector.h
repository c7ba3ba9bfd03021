/*
 * Before 3.15, an interpreter says only that a garbage collection is under way. This works out
 * whether a given thread runs it, and which of that thread's frames set it off.
 */
#pragma once

#include "runtime/python/detect.h"
#include "runtime/python/frame_chain.h"
#include "runtime/snapshot.h"

/* While the GIL stays with one thread, no other can begin or end a collection. */
struct gil_turn {
	uint64_t holder, switches;
	bool may_have_other_collector;
};

/* All zeros at first. */
struct collector_search {
	struct gil_turn turn; /* the latest in which a collection was seen */
	struct snapshot snapshot;
	prefetch_list prefetch;
	struct frame_chain chain;
	ARRAY(uint64_t) stack;
};

void collector_search_deinit(struct collector_search *search);

/* True if the state's interpreter is collecting, and does not say for which frame. One read. */
bool collector_needs_search(struct python_memory target, const struct thread_state *state);
/* The frame's address, or 0 unless this thread is shown to be the collector. */
uint64_t collector_find_frame(struct collector_search *search, const struct python_runtime *runtime,
			      const struct memory *live, const struct thread_state *state,
			      bool held);
