/*
 * Builds the model of one run from JSON: the inverse of encode.h, with every value checked. The
 * items of its windows are in decode_window.h.
 */
#pragma once

#include "base/map.h"
#include "model/window.h"
#include "stream/fields.h"
#include "stream/format.h"

struct decoder {
	struct run run;
	struct window window; /* the items read since it was last cleared */
	language_id usual_language;

	/* From the stream's ids, which may be any numbers, to the catalog's. */
	struct map strings;
	struct map frames;
	struct map stacks;
	ARRAY(frame_id) stack_frames;
	ARRAY(uint32_t) name_sizes; /* by the catalog's frame id */
	uint64_t all_name_sizes;

	struct map live_allocations;
	uint64_t last_allocation;

	/* Sums over the run, which are kept under MAX_NUMBER so that no sink overflows. */
	uint64_t samples;
	uint64_t raw_samples;
	uint64_t self_samples;
	uint64_t holder_samples;
	uint64_t task_samples;
	uint64_t blocked_usec;
	uint64_t bytes;
	uint64_t page_bytes;
};

void decoder_init(struct decoder *decoder);
void decoder_deinit(struct decoder *decoder);

/* Each takes a record, or one item of a record's list, and leaves any fault in `fields`. */
typedef void decode_function(struct decoder *decoder, struct fields *fields);

/* Records. The mode and the id of a run are left to the caller. */
decode_function decode_meta, decode_stats, decode_ending;
/* Definitions, into the run. */
decode_function decode_string, decode_frame, decode_late_name, decode_file_digest, decode_stack,
	decode_thread, decode_process;
/* Kept only for a run with no samples in windows; otherwise the stacks give the totals. */
decode_function decode_frame_total;

/* The catalog's id for the stream's, by one of the decoder's maps. */
uint32_t need_id(const struct map *ids, struct fields *fields, const char *key);
uint32_t get_id(const struct map *ids, struct fields *fields, const char *key);
/* By "pid" and "tid". A thread without a definition is accepted. `name` may be NULL. */
thread_id need_thread(struct decoder *decoder, struct fields *fields, const char *name);
/* NULL and "" give 0. */
string_id decoder_add_string(struct decoder *decoder, const char *text);

/* The limit keeps the samples' total time, in microseconds, within MAX_NUMBER. */
static inline int64_t most_samples(const struct decoder *decoder)
{
	return MAX_NUMBER / decoder->run.interval_usec;
}
