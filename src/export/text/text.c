/* The text format: which parts it has, and in what order. */
#include "analysis/idle_threads.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "export/remarks.h"
#include "export/text/parts.h"

#include <string.h>

enum { SPLIT_THREADS = 20 };
/* From this many on, as in a build, which process it was says more than which function. */
enum { PROCESSES_THAT_LEAD = 5 };

static char *metric_title(const struct profile *profile)
{
	switch (profile->view.metric) {
	case METRIC_RSS:
		return xstrdup(profile->resident.tracks_pages
				       ? "Growth of resident memory that stayed"
				       : "Growth of resident memory");
	case METRIC_PEAK:
		return xasprintf("Heap at its peak (%s)", as_instant(profile->peak_usec).text);
	case METRIC_LIVE:
		return xasprintf("Heap still live at %s", as_instant(profile->end_usec).text);
	case METRIC_ALLOC:
		return xstrdup("Allocated");
	case METRIC_LEAKED:
		return xstrdup("Allocated, and still live at the end of the recording");
	default:
		return xstrdup("Sampled");
	}
}

static void put_section(struct report *report, section_writer *write, struct scope scope,
			const char *what, const char *thread)
{
	const struct profile *baseline = report->document->baseline;
	AUTO_FREE char *title =
		xasprintf("%s%s%s", what, thread ? " in " : "", thread ? thread : "");
	struct section section = {scope, title, scope_total(&scope, report->profile)};
	if (section.total || (baseline && scope_total(&scope, baseline)))
		write(report, &section);
}

/* An older sprof counted queued time as running, and no user or system time. */
static bool marks_queued(const struct profile *profile)
{
	return profile->phase_usec[PHASE_QUEUED] ||
	       ready_time_of_stats(&profile->stats, 0).cpu_usec;
}

/* Each phase gets a section wherever the samples have one. */
static void put_states(struct report *report, section_writer *write, struct scope scope,
		       const char *thread)
{
	const struct profile *profile = report->profile, *baseline = report->document->baseline;
	if (profile_counts_bytes(profile) || profile->runs_without_stacks ||
	    (baseline && baseline->runs_without_stacks)) {
		AUTO_FREE char *metric = metric_title(profile);
		scope.phases = ANY_PHASE;
		put_section(report, write, scope, metric, thread);
		return;
	}
	if (baseline && !profile_counts_tasks(profile) &&
	    samples_give_ready_time(profile->mode, profile->view.phases) &&
	    !(marks_queued(profile) && marks_queued(baseline))) {
		scope.phases = ONLY_RUNNING;
		put_section(report, write, scope, "Running", thread);
	} else {
		scope.phases = ONLY_CPU;
		put_section(report, write, scope, cpu_title(report), thread);
		scope.phases = ONLY_QUEUED;
		if (report->shows_queued || write == put_functions)
			put_section(report, report->shows_queued ? write : put_section_title, scope,
				    queued_title(report), thread);
	}
	scope.phases = ONLY_WAITING;
	put_section(report, write, scope, "Waiting", thread);
}

/* Two recordings have no tids in common, so their threads are paired by name. */
static void put_threads_by_name(struct report *report, section_writer *write)
{
	AUTO(interner_deinit) struct interner names = {0};
	const struct profile *both[] = {report->profile, report->document->baseline};
	for (size_t i = 0; i < COUNT_OF(both); i++) {
		AUTO_ARRAY thread_cost_list threads = rank_threads(both[i]);
		array_for_each (cost, &threads) {
			const char *name = profile_string(
				both[i], profile_thread(both[i], cost->thread)->name);
			interner_add(&names, name, strlen(name));
		}
	}
	size_t shown = MIN(interner_count(&names), MAX(report_limit(report, 0), SPLIT_THREADS));
	for (uint32_t id = 1; id <= shown; id++) {
		const char *name = interner_get(&names, id)->bytes;
		put_states(report, write, (struct scope){.thread_name = name}, name);
	}
	put_remainder(report, interner_count(&names), shown, "thread");
}

static void put_each_thread(struct report *report, section_writer *write)
{
	AUTO_ARRAY thread_cost_list threads = rank_threads(report->profile);
	size_t shown = MIN(threads.count, MAX(report_limit(report, 0), SPLIT_THREADS));
	for (size_t i = 0; i < shown; i++) {
		AUTO_FREE char *label = thread_label(report->profile, threads.items[i].thread);
		put_states(report, write, (struct scope){.thread = threads.items[i].thread}, label);
	}
	put_remainder(report, threads.count, shown, "thread");
}

static void put_sections(struct report *report, section_writer *write)
{
	if (!report->profile->view.split_threads)
		put_states(report, write, (struct scope){0}, NULL);
	else if (report->document->baseline)
		put_threads_by_name(report, write);
	else
		put_each_thread(report, write);
}

static bool has_sample_times(const struct profile *profile)
{
	array_for_each (span, &profile->timeline.spans)
		if (span->timed)
			return true;
	return false;
}

static bool check_function(struct report *report, struct error *error)
{
	const struct report_options *options = &report->document->report;
	if (!report_function(options) || !profile_total(report->profile))
		return true;
	AUTO_ARRAY rank_list found = report_find_functions(report, &EVERYTHING);
	if (!found.count)
		return error_set(error, "no function matches --%s %s; sprof report lists them",
				 options->callers  ? "callers"
				 : options->source ? "source"
						   : "longest",
				 report_function(options));
	return !options->longest || has_sample_times(report->profile) ||
	       error_set(error, "--longest needs the times of samples; record with --raw");
}

static bool check_options(struct report *report, struct error *error)
{
	const struct report_options *options = &report->document->report;
	const struct profile *profile = report->profile, *baseline = report->document->baseline;
	const char *option = options->tree		   ? "--tree"
			     : options->callers		   ? "--callers"
			     : options->longest		   ? "--longest"
			     : options->waits		   ? "--waits"
			     : profile->view.split_threads ? "--split-threads"
							   : NULL;
	if (option && (profile->runs_without_stacks || (baseline && baseline->runs_without_stacks)))
		return error_set(error,
				 "%s needs stacks, and the stream holds only totals for each "
				 "frame; leave it out",
				 option);
	return check_function(report, error);
}

static void put_heap_totals(const struct report *report)
{
	const struct cost *totals = report->profile->totals;
	AUTO_FREE char *leaked =
		report->profile->view.metric == METRIC_LEAKED
			? xasprintf(", leaked %s", as_bytes(totals[METRIC_LEAKED].amount).text)
			: xstrdup("");
	fputc('\n', report->out.file);
	put_paragraph(&report->out, "Heap, by --metric: peak %s, live %s, alloc %s%s",
		      as_bytes(totals[METRIC_PEAK].amount).text,
		      as_bytes(totals[METRIC_LIVE].amount).text,
		      as_bytes(totals[METRIC_ALLOC].amount).text, leaked);
}

static void put_task_summary(struct report *report)
{
	put_task_places(report);
	put_loop_blocks(report);
	put_sections(report, put_functions);
	put_processes(report);
}

/* Resident memory comes first with --metric rss, and otherwise last if it was recorded. */
static void put_summary(struct report *report)
{
	const struct view *view = &report->profile->view;
	bool knows_what_stayed =
		view->metric == METRIC_RSS && report->profile->resident.tracks_pages;
	if (view->metric == METRIC_RSS) {
		put_resident_memory(report);
		if (knows_what_stayed)
			put_first_touch_remark(report);
		else
			put_jumps(report);
	} else if (metric_is_heap(view->metric)) {
		put_heap_totals(report);
		put_rises(report);
	}
	put_own_code(report);
	if (view->metric == METRIC_SAMPLES) {
		put_task_places(report);
		put_loop_blocks(report);
		put_wait_summary(report);
	}
	bool processes_lead = report->processes.count >= PROCESSES_THAT_LEAD;
	if (processes_lead)
		put_processes(report);
	put_sections(report, put_functions);
	if (knows_what_stayed) {
		put_given_back(report);
		put_jumps(report);
	}
	put_threads(report);
	if (!processes_lead)
		put_processes(report);
	if (view->metric != METRIC_RSS)
		put_resident_memory(report);
	if (view->metric == METRIC_SAMPLES && view->phases == ANY_PHASE)
		put_jumps(report);
}

static void put_comparison(struct report *report)
{
	struct comparison comparison = document_comparison(report->document);
	AUTO_FREE char *lengths = length_remark(&comparison);
	if (lengths) {
		fputc('\n', report->out.file);
		put_paragraph(&report->out, "%s", lengths);
	}
	put_sections(report, put_changes);
}

static bool needs_queued_tables(const struct profile *profile)
{
	if (profile && profile_counts_tasks(profile))
		return scope_total(&(struct scope){.phases = ONLY_QUEUED}, profile) > 0;
	return profile && !profile_counts_bytes(profile) &&
	       (profile->view.phases == ONLY_QUEUED ||
		queueing_matters(ready_time_of_samples(profile)));
}

static void report_deinit(struct report *report)
{
	function_table_deinit(&report->functions);
	place_table_deinit(&report->whole_functions);
	array_deinit(&report->processes);
	free(report->idle);
}

bool write_text(FILE *file, const struct document *document, struct error *error)
{
	const struct profile *profile = document->profile;
	AUTO(report_deinit)
	struct report report = {{file, document->report.width}, profile, .document = document};
	function_table_init(&report.functions, profile, 0);
	place_table_init(&report.whole_functions, &profile->catalog, false);
	report.processes = rank_processes(profile);
	report.idle = find_idle_threads(profile);
	report.shows_queued =
		needs_queued_tables(profile) || needs_queued_tables(document->baseline);
	if (!check_options(&report, error))
		return false;

	if (document->baseline)
		put_heading(&report.out, document->baseline, "Before: ");
	put_heading(&report.out, profile, document->baseline ? "After: " : "");
	if (profile->view.metric == METRIC_RSS)
		put_resident_remarks(&report);
	if (!profile_total(profile)) {
		fputc('\n', file);
		put_paragraph(&report.out, "No %s%s.", what_is_counted(profile),
			      view_filters(&profile->view) ? " to match these filters" : "");
	}
	if (document->baseline)
		put_comparison(&report);
	else if (document->report.tree)
		put_sections(&report, put_tree);
	else if (document->report.callers)
		put_sections(&report, put_callers);
	else if (document->report.source)
		put_source(&report);
	else if (document->report.longest)
		put_longest(&report);
	else if (document->report.waits)
		put_waits(&report);
	else if (profile_counts_tasks(profile))
		put_task_summary(&report);
	else
		put_summary(&report);
	put_quality(&report);
	return true;
}
