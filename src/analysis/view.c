#include "analysis/view.h"

#include "analysis/processes.h"
#include "base/cleanup.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* The kernel keeps this much of a thread's name. */
enum { THREAD_NAME_BYTES = 15 };

/* Windows end slightly after round times, so an overlap under 1/MIN_OVERLAP_DIVISOR is ignored. */
enum { MIN_OVERLAP_DIVISOR = 20 };

const char *const metric_words[] = {"samples", "rss",	 "peak",  "live",
				    "alloc",   "leaked", "tasks", NULL};

void view_deinit(struct view *view)
{
	for (int use = 0; use < PATTERN_USES; use++)
		pattern_list_deinit(&view->patterns[use]);
	array_deinit(&view->threads);
	array_deinit(&view->processes);
}

static bool lists_number(const name_list *wanted, int32_t number)
{
	char text[16];
	snprintf(text, sizeof text, "%d", number);
	array_for_each (word, wanted)
		if (strcmp(*word, text) == 0)
			return true;
	return false;
}

/* A name may itself hold what a pattern gives a meaning to. */
static bool lists_name(const name_list *wanted, const char *name)
{
	array_for_each (word, wanted)
		if (strcmp(*word, name) == 0 || fnmatch(*word, name, 0) == 0)
			return true;
	return false;
}

static bool lists_thread_name(const name_list *wanted, const char *name)
{
	array_for_each (word, wanted)
		if (strlen(name) == THREAD_NAME_BYTES &&
		    strncmp(*word, name, THREAD_NAME_BYTES) == 0)
			return true;
	return lists_name(wanted, name);
}

bool view_has_thread(const struct view *view, const struct run_thread *thread)
{
	return !view->threads.count || lists_thread_name(&view->threads, thread->name) ||
	       lists_number(&view->threads, thread->tid);
}

bool view_has_process(const struct view *view, const struct run *run, const struct map *latest,
		      int32_t pid)
{
	const name_list *wanted = &view->processes;
	if (!wanted->count || lists_number(wanted, pid))
		return true;
	thread_id leader = run_find_thread(run, pid, pid);
	AUTO_FREE char *program = command_name(run, latest, pid);
	AUTO_FREE char *command = joined_words(command_of(run, latest, pid));
	return lists_name(wanted, program) || lists_name(wanted, command) ||
	       (leader && lists_thread_name(wanted, run_thread(run, leader)->name));
}

bool view_filters(const struct view *view)
{
	return view->threads.count || view->processes.count || view_selects_stacks(view) ||
	       view->phases != ANY_PHASE || view_has_range(view);
}

enum metric view_metric(const struct view *view, enum mode mode)
{
	if (view->metric != METRIC_DEFAULT)
		return view->metric;
	return mode == MODE_HEAP ? METRIC_PEAK : METRIC_SAMPLES;
}

bool view_suits_mode(const struct view *view, enum mode mode, struct error *error)
{
	enum metric metric = view_metric(view, mode);
	/* Tasks are sampled in every state, whatever the mode. */
	if (metric == METRIC_TASKS)
		return true;
	if (metric_is_heap(metric) && mode != MODE_HEAP)
		return error_set(error,
				 "--metric %s needs a recording made with --mode heap, not %s",
				 metric_words[metric], mode_words[mode]);
	if (metric == METRIC_SAMPLES && mode == MODE_HEAP)
		return error_set(error, "a heap recording holds allocations, not samples; use "
					"--metric peak, live, alloc, leaked or rss");
	if (metric != METRIC_SAMPLES && view->phases != ANY_PHASE)
		return error_set(error,
				 "--state selects samples, and the %s metric counts bytes; "
				 "leave it out",
				 metric_words[metric]);
	/* CPU mode samples nothing but time on a CPU. */
	if ((view->phases == ONLY_QUEUED && mode != MODE_WALL) ||
	    (view->phases == ONLY_CPU && mode == MODE_GIL))
		return error_set(error,
				 "--state %s needs --mode wall; %s mode does not mark the samples "
				 "of threads that are queued for a CPU",
				 phase_set_word(view->phases), mode_words[mode]);
	return true;
}

struct view view_shifted(const struct view *view, int64_t offset_usec)
{
	struct view shifted = *view;
	shifted.from_usec -= offset_usec;
	if (shifted.to_usec != END_OF_TIME)
		shifted.to_usec -= offset_usec;
	return shifted;
}

/* How many of the samples come before that time. */
static uint64_t samples_before(const struct timed_sample *sample, int64_t interval_usec,
			       int64_t usec)
{
	if (usec <= sample->ts_usec)
		return 0;
	return MIN(sample->count, (uint64_t)((usec - sample->ts_usec - 1) / interval_usec) + 1);
}

bool view_clip_sample(const struct view *view, int64_t interval_usec, struct timed_sample *sample)
{
	uint64_t skipped = samples_before(sample, interval_usec, view->from_usec);
	sample->count = samples_before(sample, interval_usec, view->to_usec) - skipped;
	sample->ts_usec += (int64_t)skipped * interval_usec;
	return sample->count > 0 && view_has_phase(view, &sample->activity);
}

bool view_has_window(const struct view *view, const struct window *window, bool *rounded)
{
	if (window->start_usec >= view->from_usec && window->end_usec <= view->to_usec)
		return window->start_usec < view->to_usec;
	int64_t from = MAX(view->from_usec, 0);
	int64_t overlap = MIN(window->end_usec, view->to_usec) - MAX(window->start_usec, from);
	if (overlap <= 0)
		return false;
	*rounded = true;
	return overlap >= MIN(window->end_usec - window->start_usec, view->to_usec - from) /
				  MIN_OVERLAP_DIVISOR;
}
