/*
 * Any number of runs merged into one catalog, under a view. It is what the formats are written
 * from. Its size follows the distinct stacks, unless a timeline is asked for.
 *
 * A recording is a run and those that continue it after a rotation. Every time here is in
 * microseconds since the start of its recording, so separate recordings lie over one another.
 * Every id belongs to the profile, and nothing that the view leaves out is here.
 */
#pragma once

#include "analysis/view.h"
#include "model/sink.h"

/* For samples, microseconds and samples. For memory, bytes and (on the heap) allocations. */
struct cost {
	uint64_t amount;
	uint64_t count;
};

static inline void cost_add(struct cost *sum, struct cost cost)
{
	sum->amount += cost.amount;
	sum->count += cost.count;
}

/* Threads are always apart here; formats merge them unless the view splits them. */
struct profile_entry {
	struct activity activity; /* memory is charged as running */
	string_id allocator;	  /* 0 but for the heap */
	struct cost costs[METRIC_COUNT];
};

struct profile_label {
	string_id key;
	string_id value;
};

/* Where runs came from. */
struct profile_origin {
	string_id host;
	ARRAY(struct profile_label) labels;
};

struct profile_thread {
	int32_t pid;
	int32_t tid;
	string_id name;
	string_id command;	 /* of its process, as one line; 0 when unknown */
	int64_t start_unix_usec; /* of its recording; 0 when unknown */
	uint32_t origin;	 /* an index into origins */
};

/* From a stream that holds no stacks; in microseconds. */
struct profile_frame_total {
	frame_id frame;
	uint64_t self;
	uint64_t cumulative;
};

/*
 * `usec` of one activity, spread evenly from start to end. For timed samples that is exactly
 * the time between the two. Where only a window's sums are known, they are the window's bounds.
 */
struct activity_span {
	int64_t start_usec;
	int64_t end_usec;
	struct activity activity;
	uint64_t usec;
	uint64_t samples;
	bool timed;
};

/* The resident memory of all processes together, from now until the next level. */
struct resident_level {
	int64_t ts_usec;
	uint64_t anonymous_bytes;
	uint64_t file_bytes;
	uint64_t shared_bytes;
};

static inline uint64_t resident_bytes(const struct resident_level *level)
{
	return level->anonymous_bytes + level->file_bytes + level->shared_bytes;
}

/* A sampled allocation from its birth to its end. */
struct heap_block {
	int64_t start_usec;
	int64_t end_usec; /* END_OF_TIME if it was never freed */
	thread_id thread; /* 0, as is the stack, if the view leaves out its thread */
	stack_id stack;
	string_id allocator;
	uint32_t recording; /* from 0; each has a peak of its own */
	bool at_exit;	    /* it ended with its process, so it is live at the recording's end */
	bool carried;	    /* live from start_usec on, but not allocated then */
	uint64_t size;	    /* as requested */
	uint64_t bytes;	    /* the unbiased weight */
};

/* Each list is in order of its first member. */
struct timeline {
	const struct catalog *catalog; /* that its ids belong to */
	ARRAY(struct activity_span) spans;
	bool exact; /* every span is made of timed samples */
	/* The first level is the one that held when the range began. */
	ARRAY(struct resident_level) levels;
	ARRAY(struct memory_growth) growth;
	/* Those that were live in the range. Every thread's are here, as they decide the peak. */
	ARRAY(struct heap_block) heap;
};

/* Which parts of the timeline to keep. */
enum keep {
	KEEP_TIMED_SPANS = 1,  /* spans, so long as they are exact */
	KEEP_WINDOW_SPANS = 2, /* with the former: spans even if they are not */
	KEEP_RESIDENT = 4,
	KEEP_HEAP = 8,
	KEEP_EVERYTHING = 15,
};

struct profile {
	struct view view; /* its metric is never METRIC_DEFAULT once a run has begun */
	enum mode mode;
	size_t run_count;
	size_t runs_cut_short;
	bool tracks_resident; /* some run did */

	/* Every run's interval is a multiple of this one. */
	int64_t interval_usec;
	bool intervals_differ;
	int64_t heap_interval_bytes;

	/* Of the first run. */
	int32_t pid;
	string_id command;
	int64_t start_unix_usec; /* 0 when unknown */

	/* The time that is covered: the view's range, within what was recorded. */
	int64_t start_usec;
	int64_t end_usec;
	bool range_rounded; /* to whole windows, for want of sample times */
	int64_t peak_usec;  /* the heap's high-water instant */

	/* Of all runs together, whatever the view. */
	int64_t recorded_usec;
	uint64_t recorded_samples;
	struct stats stats;
	ARRAY(string_id) notices; /* the first few distinct messages */

	struct catalog catalog;
	ARRAY(struct profile_origin) origins;
	struct table threads; /* struct profile_thread */
	struct table entries; /* struct profile_entry */
	struct cost totals[METRIC_COUNT];

	size_t runs_without_stacks;
	ARRAY(struct profile_frame_total) frame_totals; /* of those; their self is in the totals */

	struct timeline timeline;
};

/* `keep` is a set of enum keep. The view's thread name must outlive the profile. */
struct profile *profile_create(const struct view *view, unsigned keep);
/* Accepts NULL. */
void profile_destroy(struct profile *profile);
/* The profile is complete once this has finished. Destroying it destroys the profile. */
struct sink *profile_sink(struct profile *profile);

/* Ids run from 1 to table_count(&profile->threads). */
static inline const struct profile_thread *profile_thread(const struct profile *profile,
							  thread_id id)
{
	return table_value(&profile->threads, id);
}

/* Rows run from 1 to table_count(&profile->entries). Any of an entry's costs may be zero. */
static inline const struct profile_entry *profile_entry(const struct profile *profile, uint32_t row)
{
	return table_value(&profile->entries, row);
}

static inline const char *profile_string(const struct profile *profile, string_id id)
{
	return catalog_string(&profile->catalog, id);
}

/* All of the view's metric. */
static inline uint64_t profile_total(const struct profile *profile)
{
	return profile->totals[profile->view.metric].amount;
}

static inline bool profile_counts_bytes(const struct profile *profile)
{
	return profile->view.metric != METRIC_SAMPLES;
}
