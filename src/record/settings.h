/* What to record, and how. */
#pragma once

#include "model/run.h"
#include "record/source/ptrace_use.h"
#include "record/stack/frame_kind.h"
#include "target/selection.h"

struct heap_channel;
struct inherited_events;
struct kernel_symbols;

struct record_settings {
	struct selection selection;
	bool launched;	     /* the target is sprof's child, and has only just started */
	int64_t launch_nsec; /* when it was let go to exec; else 0 */
	bool children;
	bool suggests_children; /* where they are busy and their parent is not */
	char *const *command;	/* of a launched target */

	enum mode mode;
	enum frame_kind frames;
	enum ptrace_use ptrace;
	bool nonblocking; /* no holds either */
	bool kernel;
	bool raw;
	bool memory;
	bool tasks;
	bool locals;
	bool debuginfod;
	bool snapshot; /* one sample of every thread, and who waits for whose lock */

	int64_t interval_usec;
	int64_t window_usec;
	int64_t duration_usec; /* 0 for no limit */
	int64_t rotate_usec;   /* 0 for one run */
	int64_t heap_interval_bytes;
	struct heap_channel *heap_channel;     /* in heap mode */
	struct kernel_symbols *kernel_symbols; /* with `kernel` */
	struct inherited_events *early_events; /* or NULL; the recorder takes them over */

	ARRAY(struct label) labels;

	/*
	 * Called on the sampling thread once the duration or a request has ended sampling, however
	 * much is still to be written. May be NULL.
	 */
	void (*on_stop)(void *context);
	void *on_stop_context;
};
