/* Finds the jumps of resident memory: stretches in which one thread made it grow fast. */
#pragma once

#include "analysis/profile.h"

/* Its stacks are those of the thread's growth in the range. */
struct jump {
	int64_t from_usec;
	int64_t to_usec; /* just after its last growth */
	thread_id thread;
	uint64_t bytes;
};

typedef ARRAY(struct jump) jump_list;

/* Largest first. */
jump_list find_jumps(const struct timeline *timeline);
