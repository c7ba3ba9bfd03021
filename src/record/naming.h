/* Turns a run's batches into windows: sites become frames, and traces become stacks. */
#pragma once

#include "image/symbolizer.h"
#include "record/batch.h"

struct naming {
	struct symbolizer *symbolizer;
	struct run *run;

	/* By the journal's ids, less one. */
	ARRAY(size_t) site_ends; /* into site_frames: an inlined site has several */
	ARRAY(frame_id) site_frames;
	ARRAY(stack_id) stacks;
	ARRAY(string_id) words;
};

void naming_deinit(struct naming *naming);

/* Adds the batch's definitions to the run, and rewrites its window in the run's ids. */
void naming_apply(struct naming *naming, struct batch *batch);
