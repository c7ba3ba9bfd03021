/* Plays the records of one run into a sink, gathering those of each window. */
#pragma once

#include "model/sink.h"
#include "stream/decode.h"

/* Signs that records were lost, repeated or edited. The run is read all the same. */
struct integrity_warnings {
	uint64_t records_missing;
	uint64_t records_out_of_order;
	uint64_t windows_without_times; /* raw samples dropped, as they exceeded the counts */
	bool total_differs;
	uint64_t stated_total;
};

struct replay {
	struct decoder decoder;
	struct sink *sink;
	int64_t next_seq;
	bool has_bounds; /* these three describe the window being gathered */
	bool has_counts;
	bool is_whole; /* no more counts can belong to it */
	uint64_t samples_emitted;
	struct integrity_warnings integrity;
	bool ended;
};

/* Whether the reader knows this type of record. */
bool is_record_type(const char *type);

void replay_init(struct replay *replay, struct sink *sink);
void replay_deinit(struct replay *replay);

/*
 * Takes a record that follows `meta`. Fails with `fields->failed` for a fault in the record, and
 * without it if the sink failed.
 */
bool replay_record(struct replay *replay, const char *type, struct fields *fields);
/* Ends a run whose `end` will not come. */
bool replay_cut_short(struct replay *replay, struct error *error);
