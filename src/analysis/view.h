/*
 * A view selects the samples of a recording and the frames of their stacks, and the metric to
 * count. Its times run from the start of the recording, through any rotations.
 */
#pragma once

#include "analysis/grouping.h"
#include "analysis/phase.h"
#include "base/map.h"
#include "base/pattern.h"

enum metric {
	METRIC_SAMPLES,
	METRIC_RSS,  /* growth of resident memory in the range, as far as it stayed */
	METRIC_PEAK, /* what the heap held at the first instant of its highest total in the range */
	METRIC_LIVE, /* what it held at the end of the range, whenever that was allocated */
	METRIC_ALLOC,  /* what was allocated in the range */
	METRIC_LEAKED, /* what of that is still live at the end of the recording */
	METRIC_TASKS,  /* the time of tasks, which is no part of that of threads */
	METRIC_COUNT,
	METRIC_DEFAULT = METRIC_COUNT, /* peak for a heap run, otherwise samples */
};

/* Ends with NULL. */
extern const char *const metric_words[];

#define END_OF_TIME INT64_MAX

enum pattern_use { PATTERN_FOCUS, PATTERN_IGNORE, PATTERN_SHOW, PATTERN_HIDE, PATTERN_USES };

/* The markers for a stack with no frame left. */
#define LIBRARY_CODE_NAME "[library code]"
#define HIDDEN_NAME "[hidden]"

/* Where a thread is needed, a process's tasks go by this name, with tid 0. */
#define TASKS_NAME "tasks"

/* Numbers, names or shell patterns, all borrowed. An empty list stands for everything. */
typedef ARRAY(const char *) name_list;

/* A copy shares the lists of the original, which alone is given to view_deinit. */
struct view {
	bool split_threads;
	bool lines;
	bool by_total; /* tables are sorted by total, not by self */
	enum group_by group;
	bool mine;
	pattern_list patterns[PATTERN_USES];
	/* For people to read: <module> has the module's name, and importlib's frames are hidden, */
	bool tidies_imports;
	const char *wanted_function; /* but for any of this name */
	bool keeps_spikes; /* METRIC_RSS has what was given back too, unless it was touched again */
	name_list threads;
	name_list processes;
	phase_set phases;
	int64_t from_usec; /* the range holds this instant, */
	int64_t to_usec;   /* and ends just before this one */
	enum metric metric;
};

#define VIEW_OF_EVERYTHING                                                                         \
	((struct view){.phases = ANY_PHASE, .to_usec = END_OF_TIME, .metric = METRIC_DEFAULT})

static inline bool metric_is_heap(enum metric metric)
{
	return metric == METRIC_PEAK || metric == METRIC_LIVE || metric == METRIC_ALLOC ||
	       metric == METRIC_LEAKED;
}

static inline bool metric_is_time(enum metric metric)
{
	return metric == METRIC_SAMPLES || metric == METRIC_TASKS;
}

static inline bool metric_grows_with_time(enum metric metric)
{
	return metric != METRIC_PEAK && metric != METRIC_LIVE;
}

static inline bool view_selects_stacks(const struct view *view)
{
	return view->patterns[PATTERN_FOCUS].count || view->patterns[PATTERN_IGNORE].count;
}

static inline bool view_hides_frames(const struct view *view)
{
	return view->mine || view->patterns[PATTERN_SHOW].count ||
	       view->patterns[PATTERN_HIDE].count;
}

static inline bool view_changes_stacks(const struct view *view)
{
	return view_hides_frames(view) || view->group != GROUP_FUNCTION;
}

static inline bool view_has_range(const struct view *view)
{
	return view->from_usec > 0 || view->to_usec != END_OF_TIME;
}

static inline bool view_has_time(const struct view *view, int64_t usec)
{
	return usec >= view->from_usec && usec < view->to_usec;
}

/* The release of pages counts only if their touch does. */
static inline bool view_has_page_change(const struct view *view, const struct page_change *change)
{
	return change->ts_usec - change->age_usec >= view->from_usec &&
	       change->ts_usec < view->to_usec;
}

/* A block counts whole if any of it is in the range. */
static inline bool view_has_block(const struct view *view, const struct loop_block *block)
{
	return block->ts_usec < view->to_usec &&
	       block->ts_usec + block->duration_usec > view->from_usec;
}

static inline bool view_has_phase(const struct view *view, const struct activity *activity)
{
	return phase_set_has(view->phases, phase_of(activity));
}

void view_deinit(struct view *view);

bool view_has_thread(const struct view *view, const struct run_thread *thread);
/* `latest` is from latest_processes. */
bool view_has_process(const struct view *view, const struct run *run, const struct map *latest,
		      int32_t pid);
/* Whether it leaves out any sample. */
bool view_filters(const struct view *view);
/* Never METRIC_DEFAULT. */
enum metric view_metric(const struct view *view, enum mode mode);
/* Fails if a run in this mode has no data for the view. */
bool view_suits_mode(const struct view *view, enum mode mode, struct error *error);

/* The same view on the clock of a run that began this long after its recording. */
struct view view_shifted(const struct view *view, int64_t offset_usec);

/*
 * For a window with sample times: clips a timed sample to the range. Returns false if the view
 * keeps none of it.
 */
bool view_clip_sample(const struct view *view, int64_t interval_usec, struct timed_sample *sample);
/*
 * For a window without sample times: it counts whole if it overlaps the range by at least a
 * twentieth of the shorter of the two. Sets `rounded` if an end of the range falls inside it.
 */
bool view_has_window(const struct view *view, const struct window *window, bool *rounded);
