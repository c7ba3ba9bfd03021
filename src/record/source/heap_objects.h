/*
 * Has the shim see an interpreter's objects one by one, and keeps what its shutdown frees live: a
 * script's leak would otherwise end a moment before the script.
 */
#pragma once

#include "record/account/live_allocations.h"
#include "record/source/heap_senders.h"
#include "record/source/sampler.h"

/* Of one program. All zeros at first. */
struct heap_objects {
	bool is_settled;	  /* its allocators are wrapped, or cannot be */
	uint64_t shutdown_ticket; /* of the first message in the shutdown; or 0 */
	int64_t ended_nsec;	  /* when its interpreter was first seen to be gone; or 0 */
	ARRAY(uint64_t) kept;	  /* the tickets of blocks that the shutdown has freed */
};

void heap_objects_deinit(struct heap_objects *objects);

/* Returns true if it has just wrapped the allocators. It is cheap once they are settled. */
bool heap_objects_wrap(struct heap_objects *objects, struct sampler *sampler, struct thread *thread,
		       const struct heap_sender *sender);
/* For each message. Returns true for a free that is kept back. */
bool heap_objects_keep(struct heap_objects *objects, const struct received_message *received);
/* Now and then: lets the frees count after all, if the program outlives its interpreter. */
void heap_objects_check(struct heap_objects *objects, struct diagnostics *diagnostics,
			struct thread *thread, const struct heap_sender *sender,
			struct live_allocations *live);
