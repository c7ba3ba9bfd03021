/* Which threads run an event loop, and which of those are inside a callback. */
#pragma once

#include "runtime/python/asyncio_module.h"

struct event_loop {
	uint64_t object;
	struct thread_state thread;
	/* The fewest contexts that its thread was seen to have entered. Each callback enters one.
	 */
	unsigned idle_depth;
};

/* Set `module`; the rest starts as zeros. */
struct event_loops {
	struct asyncio_module *module;
	ARRAY(struct event_loop) running;
	size_t next_thread;
	prefetch_list prefetch;
};

void event_loops_deinit(struct event_loops *loops);

/* Appends to the list. Of very many threads, each call searches only a few for new loops. */
void event_loops_list_busy(struct event_loops *loops, busy_loop_list *busy);
/* Finds the thread that runs a loop. It may take a snapshot of its own. */
bool event_loops_find_thread(struct event_loops *loops, uint64_t loop, struct thread_state *thread);
