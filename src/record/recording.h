/* The sampling thread's loop: ticks, windows, rotation and the end. */
#pragma once

#include "record/discovery.h"
#include "record/schedule.h"
#include "record/scribe.h"

#include <stdatomic.h>

struct recording {
	struct sampler sampler;
	struct schedule schedule;
	struct discovery discovery;
	struct scribe *scribe;

	int64_t chores_due_nsec;
	int64_t news_due_nsec;
	int64_t memory_due_nsec;
	int64_t window_due_nsec;
	int64_t rotation_due_nsec;
	const char *reason; /* why it ended; NULL until then */
	bool target_ended;
	bool stopped; /* by the duration, or on request */

	/* Shared with other threads. */
	_Atomic(const char *) requested_reason;
	atomic_bool pausing;
	atomic_uint_fast64_t samples_so_far;
	atomic_uint_fast64_t threads_now;
};

/* Finds the target's threads and starts the scribe, which the caller must finish. */
bool recording_init(struct recording *recording, const struct record_settings *settings,
		    struct sink *sink, struct error *error);
void recording_deinit(struct recording *recording);

/* Returns at the end, or when asked to pause; a new thread may then call it again. */
void recording_run(struct recording *recording);
