/* What to record, and how. */
#pragma once

#include "model/run.h"
#include "record/source/ptrace_use.h"
#include "record/stack/frame_kind.h"

#include <sys/types.h>

struct heap_channel;

struct record_settings {
	pid_t pid;
	bool launched; /* the target is sprof's child, and has only just started */
	bool children;
	char *const *command; /* of a launched target */

	enum mode mode;
	enum frame_kind frames;
	enum ptrace_use ptrace;
	bool nonblocking; /* no holds either */
	bool raw;
	bool memory;
	bool debuginfod;
	bool snapshot; /* one sample of every thread, and who waits for whose mutex */

	int64_t interval_usec;
	int64_t window_usec;
	int64_t duration_usec; /* 0 for no limit */
	int64_t rotate_usec;   /* 0 for one run */
	int64_t heap_interval_bytes;
	struct heap_channel *heap_channel; /* in heap mode */

	ARRAY(struct label) labels;
};
