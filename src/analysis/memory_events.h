/* A memory metric with a time for each of its parts, for the formats that show time. */
#pragma once

#include "analysis/profile.h"

/* Bytes that a stack grew or allocated at that time, or held at the peak or the end. */
struct memory_event {
	int64_t ts_usec;
	thread_id thread;
	stack_id stack;
	string_id allocator;
	uint64_t bytes;
};

typedef ARRAY(struct memory_event) memory_event_list;

/* In time order. Needs KEEP_RESIDENT, KEEP_HEAP or KEEP_LEAKS, by the metric. */
memory_event_list list_memory_events(const struct profile *profile);
