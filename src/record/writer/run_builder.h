/* Builds runs and their windows from batches. Every id in a run is given out here. */
#pragma once

#include "record/writer/batch.h"
#include "record/writer/file_digests.h"
#include "record/writer/symbolize.h"

struct run_builder {
	const struct run *header;
	struct symbolizer *symbolizer;
	struct run previous; /* only its threads */
	uint32_t refusals_taken;

	/* From the beginning of a run to its end. */
	bool in_run;
	struct run run;
	struct symbolized_stacks stacks;
	struct digested_files files;
	struct map heap_ids; /* of live allocations, by serial */
	uint64_t last_heap_id;
	size_t distinct_processes; /* as last counted */
	uint32_t refusals_before_run;
};

/* Each run copies from `header`, which is borrowed, how it is sampled and what its target is. */
void run_builder_init(struct run_builder *builder, const struct run *header, bool debuginfod);
void run_builder_deinit(struct run_builder *builder);

void run_builder_begin(struct run_builder *builder, int64_t start_unix_usec);
/* Adds the batch's definitions to the run. The caller owns the window. */
struct window run_builder_add(struct run_builder *builder, const struct batch *batch);
/* The next new message about a source of names that was refused, or NULL. */
const char *run_builder_take_refusal(struct run_builder *builder);
/* Sets those of the run's stats that are counted here. */
void run_builder_count(struct run_builder *builder);
/* After its batch was added. Frees it, and the images that nothing else uses. */
void run_builder_collect(struct run_builder *builder, struct stack_garbage *garbage);
/* After the sink has seen the run's end. */
void run_builder_end(struct run_builder *builder);
