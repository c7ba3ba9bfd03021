/* The definition of the library's opaque event type. */
#pragma once

#include "model/window.h"

/* All else in the library is hidden. */
#pragma GCC visibility push(default)
#include "lib/sprof.h"
#pragma GCC visibility pop

struct sprof_event {
	enum sprof_kind kind;
	const struct run *run;
	int64_t ts_usec;
	thread_id thread; /* this and `stack` are 0 if the kind has none */
	stack_id stack;
	union {
		struct {
			struct activity activity;
			uint64_t count;
			int64_t end_usec;
		} sample;
		struct memory_level level;
		struct {
			uint64_t bytes;
			bool estimated;
			int64_t age_usec;
		} resident;
		struct heap_event heap;
	};
};

typedef ARRAY(struct sprof_event) event_list;

void add_window_events(event_list *events, const struct run *run, const struct window *window);
