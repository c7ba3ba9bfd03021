/* The Java frames of a walk: noted at each step, and named at its end. */
#pragma once

#include "runtime/hotspot/callers.h"
#include "runtime/hotspot/threads.h"

struct hotspot_stacks {
	struct hotspot_sites sites;
	struct hotspot_threads *threads;

	/* Of the latest walk. */
	pid_t tid;
	bool is_held;
	ARRAY(struct hotspot_frame) frames;
	bool has_outermost;
	uint64_t call_wrapper; /* of its latest call from native code, or 0 */
};

void hotspot_stacks_deinit(struct hotspot_stacks *stacks);

/* These are as the hooks of a runtime. */
void hotspot_stacks_begin(struct hotspot_stacks *stacks, const struct walk_input *input);
enum step hotspot_stacks_step(struct hotspot_stacks *stacks, struct walker *walker,
			      const struct walk_cursor *frame, struct registers *caller);
bool hotspot_stacks_resume(struct hotspot_stacks *stacks, struct walker *walker,
			   struct registers *frame);
enum naming_result hotspot_stacks_name(struct hotspot_stacks *stacks, const struct walk *walk,
				       struct frame_list *frames);
