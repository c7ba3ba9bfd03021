/* Turns raw stacks into the stacks of one run's catalog, symbolizing each frame once. */
#pragma once

#include "image/symbolizer.h"
#include "model/catalog.h"
#include "record/writer/late_names.h"
#include "record/writer/raw_stack.h"

struct listed_frame {
	frame_id id;
	uint32_t wrappers; /* as in struct source_location */
};

/* At first only the first two are set. */
struct symbolized_stacks {
	struct symbolizer *symbolizer;
	struct catalog *catalog;

	struct map frames;     /* by address: its list */
	struct interner lists; /* of listed frames, inlined calls first, ended by id 0 */
	ARRAY(struct listed_frame) new_list;
	struct map stacks; /* by address: its id */
	ARRAY(frame_id) scratch;
	struct late_names late_names;
};

void symbolized_stacks_deinit(struct symbolized_stacks *known);
/* Before their addresses can be used again. Their ids stay in the catalog. */
void symbolized_stacks_forget(struct symbolized_stacks *known, const struct stack_garbage *garbage);

/* Names a frame ahead of the stacks that will use it. */
void symbolize_frame(struct symbolized_stacks *known, const struct raw_frame *frame);
/* NULL gives 0. */
stack_id symbolize_stack(struct symbolized_stacks *known, const struct raw_stack *raw);
