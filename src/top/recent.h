/* The last few seconds of a recording. The writer thread feeds it, and any thread may read it. */
#pragma once

#include "analysis/view.h"
#include "base/clock.h"
#include "model/sink.h"
#include "top/slice.h"

#define RECENT_SPAN_USEC (5 * USEC_PER_SEC)

/* A merged copy of the recent slices, unaffected by later windows. All zeros is empty. */
struct recent_summary {
	struct slice *slice; /* its run also has the mode, interval, pid and command */
	int64_t elapsed_usec;
	uint64_t resident_bytes; /* 0 unless it is tracked */
};

void recent_summary_deinit(struct recent_summary *summary);

struct recent;

/* Keeps only what the view has: of tasks with METRIC_TASKS, and otherwise of threads. */
struct recent *recent_create(const struct view *view);
void recent_destroy(struct recent *recent);
/* Destroying this sink does nothing, so the end of a recording can still be shown. */
struct sink *recent_sink(struct recent *recent);

struct recent_summary recent_summarize(struct recent *recent);
/* How the latest run ended; the reason is NULL before any has. */
struct run_ending recent_ending(struct recent *recent);
/* Forgets what has been counted. Heap blocks that are live stay so. */
void recent_reset(struct recent *recent);
