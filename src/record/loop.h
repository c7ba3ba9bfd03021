/* The sampling thread's loop: ticks, the sources' own work, windows, rotation and the end. */
#pragma once

#include "record/periodic.h"
#include "record/process/discovery.h"
#include "record/schedule.h"
#include "record/windows.h"

#include <stdatomic.h>

struct record_loop {
	const struct record_settings *settings;
	struct sampler sampler;
	struct schedule schedule;
	struct discovery discovery;
	struct periodic_work periodic;
	struct run header;
	struct writer_thread *writer;
	struct windows windows;

	int64_t periodic_due_nsec;
	int64_t skipped_slots; /* before the next tick */
	size_t pids_left;      /* the selection's later ones have ended */
	const char *reason;    /* why it ended; NULL until then */
	bool target_ended;
	bool stopped; /* by the duration, or on request */

	/* Shared with other threads. */
	_Atomic(const char *) requested_reason;
	atomic_bool pausing;
	atomic_uint_fast64_t samples_so_far;
	atomic_uint_fast64_t threads_now;
};

/* Finds the target's threads and starts the writer thread, which the caller must finish. */
bool record_loop_init(struct record_loop *loop, const struct record_settings *settings,
		      struct sink *sink, struct error *error);
void record_loop_deinit(struct record_loop *loop);

/* Returns at the end, or when asked to pause; a new thread may then call it again. */
void record_loop_run(struct record_loop *loop);
