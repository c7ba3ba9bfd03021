/*
 * What the sampling thread hands to the writing thread: a window in terms of sites, which are
 * places that have no name yet, and traces, which are stacks of sites.
 */
#pragma once

#include "image/image.h"
#include "model/diagnostics.h"
#include "model/window.h"

typedef uint32_t site_id;
typedef uint32_t trace_id; /* 0 means none */

/*
 * Its own key. A native site is cut off after `language`, which is LANGUAGE_PYTHON if it stands
 * among Python frames.
 */
struct site {
	struct image *image; /* NULL for a site that came with its name */
	uint64_t address;
	int32_t language;
	int32_t line;
	int32_t end_line;
	int32_t column;
	int32_t end_column;
	char text[]; /* the function, a NUL, the path */
};

/* Its own key. */
struct trace {
	uint32_t depth;
	uint32_t truncated;
	site_id sites[]; /* leaf first */
};

/* The definitions of one run. Their keys never move, so batches can point at them. */
struct definitions {
	struct interner sites;
	struct interner traces;
	struct interner words;
	struct interner threads;
};

struct thread_note {
	pid_t pid;
	pid_t tid;
	char *name;
};

struct batch {
	int64_t run_start_unix_usec;
	bool has_window; /* if not, it only brings sites and notices ahead of one */

	/* New since the batch before, in the order of their ids. */
	ARRAY(const struct site *) sites;
	ARRAY(const struct trace *) traces;
	ARRAY(const char *) words;
	ARRAY(struct thread_note) threads; /* renames too */
	ARRAY(struct run_process) processes;
	notice_list notices;

	struct table counts;  /* by struct activity; they become the window's entries */
	struct window window; /* with traces for stacks and words for strings */
	struct stats stats;

	/* In the last batch of a run, which takes the run's definitions with it. */
	struct definitions *retired;
	struct run_ending ending;
};

struct batch *batch_create(void);
void batch_destroy(struct batch *batch);
