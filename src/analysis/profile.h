/*
 * Any number of runs merged into one catalog, under a view. The formats are written from it. Its
 * size follows the distinct stacks, unless a timeline is asked for.
 *
 * A recording is a run and those that continue it after a rotation. Times are microseconds since
 * the start of their own recording, so separate recordings overlap. Every id belongs to the
 * profile, and nothing that the view leaves out is here.
 */
#pragma once

#include "analysis/timeline.h"
#include "analysis/view.h"

/* For samples, microseconds and samples. For memory, bytes and (on the heap) allocations. */
struct cost {
	uint64_t amount;
	uint64_t count;
	double variance; /* of the amount, as an estimate from samples */
};

static inline void cost_add(struct cost *sum, struct cost cost)
{
	sum->amount += cost.amount;
	sum->count += cost.count;
	sum->variance += cost.variance;
}

/* Entries are always split by thread; formats merge threads unless the view splits them. */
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

/* As it was last seen. Each string is 0 when unknown. */
struct profile_process {
	string_id command; /* or the title that it gave itself, as one line */
	string_id cgroup;
};

struct profile_thread {
	int32_t pid;
	int32_t tid; /* 0 for the time of a process that belongs to no thread that was seen */
	string_id name;
	uint32_t process;	 /* a row of processes */
	int64_t start_unix_usec; /* of its recording; 0 when unknown */
	uint32_t origin;	 /* an index into origins */
};

/* From a stream that holds no stacks; in microseconds. */
struct profile_frame_total {
	frame_id frame;
	uint64_t self;
	uint64_t cumulative;
};

/* A part of the waits at one stack, and the last in their chain of holders. It has no padding. */
struct held_wait {
	stack_id stack;
	string_id waits_on;
	struct activity holder; /* with thread 0, since the view may have left its thread out */
	int32_t pid;		/* this and the tid are 0 if the holder is unknown */
	int32_t tid;
	string_id thread_name;
	string_id through;
	uint32_t deadlocked;
};

/* Of the callbacks that blocked an event loop. */
struct block_totals {
	uint64_t count;
	uint64_t usec;
	int64_t longest_usec;
	int64_t longest_ts_usec;
};

/* A stack whose live bytes keep rising, from some time to the end of the range. */
struct rise {
	stack_id stack; /* it stands for all that have the same functions */
	int64_t from_usec;
	double bytes_per_second;
};

/* Resident memory that one cause touched, and that did not stay. */
struct given_back {
	stack_id stack; /* it stands for all that have the same functions */
	uint64_t bytes;
	uint64_t most_at_once;
};

struct resident_totals {
	bool tracks_pages; /* some run did, so that what stayed is known */
	bool lacks_faults; /* some run did not, and all its growth is estimated */
	/* The rest is of the runs that track pages. */
	uint64_t touched;
	uint64_t estimated; /* the part that has stacks, but from no sampled faults */
	uint64_t given_back;
	uint64_t in_spikes; /* given back too, but counted since the view keeps spikes */
	ARRAY(struct given_back) givers; /* the largest first */
};

struct profile {
	struct view view; /* its metric is never METRIC_DEFAULT once a run has begun */
	enum mode mode;
	size_t run_count;
	size_t runs_cut_short;
	size_t runs_to_exit;  /* those that ended with their target */
	int fatal_signal;     /* that ended the target of some run, or 0 */
	bool tracks_resident; /* some run did */

	/* Every run's interval is a multiple of this one. */
	int64_t interval_usec;
	bool intervals_differ;
	int64_t heap_interval_bytes;

	/* Of the first run. */
	int32_t pid; /* 0 with no single target; the command then says how processes were chosen */
	string_id command;
	int64_t start_unix_usec; /* 0 when unknown */

	/* The time that is covered: the view's range, within what was recorded. */
	int64_t start_usec;
	int64_t end_usec;
	int64_t covered_usec; /* the sum of that over all recordings */
	bool range_rounded;   /* to whole windows, for want of sample times */
	int64_t peak_usec;    /* the heap's high-water instant */

	/* Of all runs together, whatever the view. */
	int64_t recorded_usec;
	uint64_t recorded_samples;
	struct stats stats;
	ARRAY(string_id) notices; /* the first few distinct messages */

	struct catalog catalog;
	struct table file_digests; /* by the string_id of a path */
	ARRAY(struct profile_origin) origins;
	struct table processes; /* struct profile_process */
	bool cgroups_differ;
	struct table threads; /* struct profile_thread */
	struct table entries; /* struct profile_entry */
	struct cost totals[METRIC_COUNT];
	uint64_t phase_usec[PHASE_COUNT]; /* the samples that have stacks */

	size_t runs_without_stacks;
	ARRAY(struct profile_frame_total) frame_totals; /* of those; their self is in the totals */

	struct timeline timeline;
	struct resident_totals resident;

	ARRAY(struct rise) rises;   /* the fastest first */
	bool restated_out_of_order; /* so blocks that look alike may have swapped their ages */

	bool names_waits;	  /* some sample has waits_on, whether or not the view has it */
	struct table held_waits;  /* microseconds by struct held_wait; they repeat the entries' */
	struct table loop_blocks; /* struct block_totals by struct activity */

	/* With METRIC_TASKS. */
	const char *task_kind;		/* that of all its tasks, or else "task" */
	int64_t task_usec;		/* what one task would cost that is there throughout */
	uint64_t recorded_task_samples; /* whatever the view */
	/*
	 * The same view of the tasks, if this is of threads, and the other way round. It is NULL
	 * unless it was asked for, and some run sampled tasks.
	 */
	struct profile *companion;
};

/* Ids run from 1 to table_count(&profile->threads). */
static inline const struct profile_thread *profile_thread(const struct profile *profile,
							  thread_id id)
{
	return table_value(&profile->threads, id);
}

static inline const struct profile_process *profile_process_of(const struct profile *profile,
							       thread_id id)
{
	return table_value(&profile->processes, profile_thread(profile, id)->process);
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
	return !metric_is_time(profile->view.metric);
}

static inline bool profile_counts_tasks(const struct profile *profile)
{
	return profile->view.metric == METRIC_TASKS;
}

/* Whether waiting is counted as well as running. */
static inline bool profile_counts_wall_time(const struct profile *profile)
{
	return profile_counts_tasks(profile) ||
	       (profile->mode == MODE_WALL && !profile_counts_bytes(profile));
}

/* Each is the profile itself or its companion, and so may be NULL. */
static inline const struct profile *profile_of_tasks(const struct profile *profile)
{
	return profile_counts_tasks(profile) ? profile : profile->companion;
}

static inline const struct profile *profile_of_threads(const struct profile *profile)
{
	return profile_counts_tasks(profile) ? profile->companion : profile;
}
