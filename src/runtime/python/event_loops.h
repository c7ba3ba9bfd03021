/* Which threads run an event loop, and which of those are inside a callback. */
#pragma once

#include "runtime/python/asyncio_module.h"

struct event_loop {
	uint64_t object;
	struct thread_state thread;
	/* The fewest contexts that its thread was seen to be in. Each callback enters one. */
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

/* Takes a snapshot. Of very many threads, each call searches only a few for new loops. */
void event_loops_update(struct event_loops *loops);
/* The thread that ran a loop at the last update, or NULL. */
const struct thread_state *event_loops_thread_of(const struct event_loops *loops, uint64_t loop);
/* Updates, and appends to the list. */
void event_loops_list_busy(struct event_loops *loops, busy_loop_list *busy);
