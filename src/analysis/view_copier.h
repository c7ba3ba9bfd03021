/*
 * Copies a run's stacks into another catalog as a view shows them: some left out, frames hidden
 * or grouped. Every format, and top, gets its stacks from here.
 */
#pragma once

#include "analysis/processes.h"
#include "analysis/source_paths.h"
#include "analysis/view.h"

enum copy_detail {
	COPY_STREAMED, /* frames stay as they were defined, since the run goes on */
	COPY_SETTLED,  /* the run does not grow meanwhile, so frames get late names and paths */
	COPY_BRIEF,    /* the same, and without columns, addresses and build ids */
};

/* What is known of one of the run's frames. */
struct frame_copy {
	frame_id copy; /* 0 until first needed */
	bool judged;   /* the rest is set */
	bool focused;
	bool ignored;
	bool hidden;
	bool ends_task; /* --mine keeps it, or a creator would seem to do what its task does */
};

/* What --focus and --ignore find in a stack. The sets of several stacks may be joined. */
enum match { MATCH_JUDGED = 1, MATCH_FOCUSED = 2, MATCH_IGNORED = 4 };

/* Set the first four members; the rest starts as zeros. */
struct view_copier {
	const struct view *view;
	const struct run *run;
	struct catalog *to;
	enum copy_detail detail;

	struct map processes;
	struct source_paths paths;
	ARRAY(struct frame_copy) frames; /* by the run's ids */
	ARRAY(stack_id) stacks;
	ARRAY(uint8_t) matches; /* by stack: a set of enum match, or 0 until first needed */
	ARRAY(frame_id) scratch;
};

void view_copier_deinit(struct view_copier *copier);
/* Call this at first, and again whenever the run may have new processes. */
void view_copier_find_processes(struct view_copier *copier);

bool view_copier_has_thread(const struct view_copier *copier, thread_id thread);
/* For a thread that only stands for its process. */
bool view_copier_has_process(const struct view_copier *copier, thread_id thread);
bool view_copier_has_stack(struct view_copier *copier, stack_id stack);
unsigned view_copier_match(struct view_copier *copier, stack_id id);

static inline bool match_is_kept(unsigned match)
{
	return (match & (MATCH_FOCUSED | MATCH_IGNORED)) == MATCH_FOCUSED;
}

/* These take the run's ids, and return those of the copies. */
string_id view_copy_string(struct view_copier *copier, string_id id);
frame_id view_copy_frame(struct view_copier *copier, frame_id id);
/* The thread may be 0 for a marker. */
stack_id view_copy_stack(struct view_copier *copier, thread_id thread, stack_id id);
